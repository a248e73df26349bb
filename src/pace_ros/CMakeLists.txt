cmake_minimum_required(VERSION 3.20)
project(pace NONE)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

ament_python_install_package(pace PACKAGE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../pace)
ament_python_install_package(pace_ros)

foreach(node configure console deploy excite fit recorder restrained simulator supervisor)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(DIRECTORY ../../config ../../launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_package()
