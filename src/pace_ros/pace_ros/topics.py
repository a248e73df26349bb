"""The topics between PACE's own nodes, relative to the namespace of the controller manager."""

HEARTBEAT, CONSOLE, RECORDER, RUN = "pace/heartbeat", "pace/console", "pace/recorder", "pace/run"
INFO, SEGMENT = "pace/info", "pace/segment"  # the JSON documents that the bag stores
STATUS = "pace/status"  # the run's status as JSON, for users' own programs
SIMULATOR, FAULT, LINK = "simulator/info", "simulator/fault", "simulator/link"
