# The simulated run: `docker compose -f docker/compose.yaml up --build`. Its bag and its fit land in bags/.
services:
  sim:
    build: {context: .., dockerfile: docker/Dockerfile}
    network_mode: none  # it can reach no robot
    shm_size: 256m
    stop_signal: SIGINT
    environment: [ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST]
    volumes: [../bags:/data/bags]
