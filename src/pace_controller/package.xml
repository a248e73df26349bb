<?xml version="1.0"?>
<package format="3">
  <name>pace_controller</name>
  <version>0.1.0</version>
  <description>A ros2_control controller with joint-limit protection, a PD law and safety guards.</description>
  <maintainer email="maintainers@pace.invalid">The PACE maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <depend version_gte="4.39.0">controller_interface</depend>
  <depend version_gte="4.39.0">hardware_interface</depend>
  <depend>pace_msgs</depend>
  <depend>pluginlib</depend>
  <depend>rclcpp</depend>
  <depend>rclcpp_lifecycle</depend>
  <depend>realtime_tools</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
