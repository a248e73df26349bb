# PACE on ROS 2, with training. This image has not been built: docs/container.md says what has been checked.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /opt/pace

RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

# PyPI's torch brings several GB of CUDA. TORCH_INDEX names an index of CPU builds.
ARG TORCH=torch==2.13.0
ARG TORCH_INDEX=""
RUN python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "$TORCH"

COPY . .
ARG VENDOR_PACKAGES=""
RUN read -ra packages <<< "$VENDOR_PACKAGES" \
    && apt-get update \
    && apt-get install -y --no-install-recommends "${packages[@]}" \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --from-paths src --ignore-src --rosdistro "$ROS_DISTRO" -y \
    && rm -rf /var/lib/apt/lists/*
RUN /opt/venv/bin/pip install --no-cache-dir ".[train]"
RUN source "/opt/ros/$ROS_DISTRO/setup.bash" && colcon build

ENV PATH=/opt/venv/bin:$PATH
WORKDIR /data
# On a terminal, `ros2 launch` does not pass a SIGINT on to its nodes. With -g they all get it, as from Ctrl-C.
STOPSIGNAL SIGINT
ENTRYPOINT ["tini", "-g", "--", "/bin/bash", "/opt/pace/docker/entrypoint.sh"]
CMD ["ros2", "launch", "pace", "excite.launch.py", "fit:=true"]
