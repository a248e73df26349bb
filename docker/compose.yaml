# docs/container.md describes both services, and the variables.
x-pace: &pace
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      ROS_DISTRO: ${PACE_ROS_DISTRO:-jazzy}  # not the shell's ROS_DISTRO, which is that of the robot's own computer
      TORCH: ${TORCH:-torch==2.13.0}
      TORCH_INDEX: ${TORCH_INDEX:-}
      VENDOR_PACKAGES: ${VENDOR_PACKAGES:-}
  stop_grace_period: 45s  # Docker's own 10 s would kill the controller while it damps

services:
  # `docker compose -f docker/compose.yaml up --build`. Its bag and its fit land in bags/.
  sim:
    <<: *pace
    network_mode: none  # it can reach no robot
    shm_size: 256m
    environment: [ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST]
    volumes: [../bags:/data/bags]

  # `docker compose -f docker/compose.yaml run --rm robot COMMAND`
  robot:
    <<: *pace
    profiles: [robot]  # so that `up` never starts it
    command: [pace, --help]
    network_mode: host
    ipc: host  # Fast DDS reaches the other nodes on this computer through shared memory
    stdin_open: true
    tty: true
    cap_add: [SYS_NICE]
    ulimits: {rtprio: 99, memlock: -1}
    devices: ["${ROBOT_DEVICE:-/dev/null}"]
    environment:
      - ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
      - ROS_DOMAIN_ID
      # The console must know of a multiplexer, which answers its keep-alive with nobody there.
      - STY
      - TMUX
      - ZELLIJ
    volumes:
      - ..:/data
      - ${VENDOR_WS:-vendor}:/opt/vendor

volumes:
  vendor:
