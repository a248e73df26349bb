#!/bin/bash
# Runs a command with PACE and the vendor's workspace sourced, and outlives it until the robot has settled.
# shellcheck source=/dev/null
source /opt/pace/install/setup.bash || exit
if [[ -f /opt/vendor/install/local_setup.bash ]]; then
  source /opt/vendor/install/local_setup.bash || exit
fi

trap : INT TERM HUP QUIT  # the command gets these too, and acts on them
"$@"
status=$?

# When this script ends, the kernel kills every process in the container. After a launch that was killed, those
# still damp the robot for up to 15 s, and shut the hardware down for up to 10 s.
deadline=$((SECONDS + 30))
while kill -0 -1 2>/dev/null && ((SECONDS < deadline)); do
  sleep 0.1
done
exit "$status"
