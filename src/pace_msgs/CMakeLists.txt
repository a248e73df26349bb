cmake_minimum_required(VERSION 3.20)
project(pace_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/ConsoleStatus.msg msg/DriveCommand.msg msg/LinkStatus.msg msg/PolicyStep.msg msg/RecorderStatus.msg
  msg/RunStatus.msg msg/Sample.msg msg/SimulatorInfo.msg msg/Targets.msg
  DEPENDENCIES builtin_interfaces std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
