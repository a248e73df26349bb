# PACE on ROS 2 Jazzy. This image has not been built: its steps have only run outside Docker.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /opt/pace

COPY . .
RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 python3-venv \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src --ignore-src --rosdistro jazzy -y \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages .venv-jazzy && .venv-jazzy/bin/pip install --no-cache-dir .
RUN source /opt/ros/jazzy/setup.bash && colcon build

ENV PATH=/opt/pace/.venv-jazzy/bin:$PATH
WORKDIR /data
ENTRYPOINT ["/bin/bash", "-c", "source /opt/pace/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "pace", "excite.launch.py", "fit:=true"]
