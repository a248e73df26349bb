cmake_minimum_required(VERSION 3.20)
project(pace_controller CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The guards test for NaN, which -ffast-math would compile away.
add_compile_options(-Wall -Wextra -fno-fast-math)

foreach(package ament_cmake controller_interface hardware_interface pace_msgs pluginlib rclcpp rclcpp_lifecycle
    realtime_tools sensor_msgs std_msgs std_srvs)
  find_package(${package} REQUIRED)
endforeach()
# Not through find_package, which would also refuse the next major version.
if(controller_interface_VERSION VERSION_LESS 4.39 OR hardware_interface_VERSION VERSION_LESS 4.39)
  message(FATAL_ERROR "PACE needs ros2_control 4.39 or later, and found ${controller_interface_VERSION}; "
    "update your ROS 2 Jazzy packages")
endif()

add_library(pace_controller SHARED src/controller.cpp)
target_include_directories(pace_controller PRIVATE include)
target_link_libraries(pace_controller PRIVATE
  controller_interface::controller_interface pluginlib::pluginlib rclcpp::rclcpp rclcpp_lifecycle::rclcpp_lifecycle
  realtime_tools::realtime_tools ${pace_msgs_TARGETS} ${std_msgs_TARGETS} ${std_srvs_TARGETS})
pluginlib_export_plugin_description_file(controller_interface controller.xml)

add_library(pace_topic_hardware SHARED src/topic_hardware.cpp)
target_include_directories(pace_topic_hardware PRIVATE include)
target_link_libraries(pace_topic_hardware PRIVATE
  hardware_interface::hardware_interface pluginlib::pluginlib rclcpp::rclcpp ${pace_msgs_TARGETS} ${sensor_msgs_TARGETS})
pluginlib_export_plugin_description_file(hardware_interface topic_hardware.xml)

install(TARGETS pace_controller pace_topic_hardware LIBRARY DESTINATION lib)
# The simulated robot compiles these itself when it stands in for ros2_control.
install(DIRECTORY include DESTINATION share/${PROJECT_NAME})
install(FILES src/law_c.cpp DESTINATION share/${PROJECT_NAME}/src)

ament_package()
