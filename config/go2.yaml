# Unitree Go2, through PACE's driver or the ros2_control plugin of legubiao/quadruped_ros2_control.
# Read docs/go2.md first. This file has not run on a real Go2.
version: 1
name: go2
model: go2.urdf  # Unitree's go2_description.urdf: put it beside this file, under this name
firmware: null  # FILL IN: the version that the Unitree app shows

feet: [FL_foot, FR_foot, RL_foot, RR_foot]
excitation: {duration: 20, start_frequency: 0.1, end_frequency: 6, rate: 500}

ros:
  description: package://go2_description/xacro/robot.xacro  # only the plugin needs it
  drive: gains  # each motor runs its own PD law
  interfaces: {kp: kp, kd: kd, zeroed: [velocity, effort]}
  imu_sensor: imu_sensor
  imu_rpy: [0, 0, 0]

# Set kp and kd to those that your policy will use. The other limits come from the model. Some models give all four
# thighs the front pair's range, so the rear pair's is stated here.
joints:
  FL_hip_joint: {kp: 25, kd: 0.5, posture: 0.1, amplitude: 0.2}
  FR_hip_joint: {kp: 25, kd: 0.5, posture: -0.1, amplitude: -0.2}
  RL_hip_joint: {kp: 25, kd: 0.5, posture: 0.1, amplitude: -0.2}
  RR_hip_joint: {kp: 25, kd: 0.5, posture: -0.1, amplitude: 0.2}
  FL_thigh_joint: {kp: 25, kd: 0.5, posture: 0.9, amplitude: 0.2}
  FR_thigh_joint: {kp: 25, kd: 0.5, posture: 0.9, amplitude: 0.2}
  RL_thigh_joint: {kp: 25, kd: 0.5, posture: 0.9, amplitude: -0.2, lower: -0.5236, upper: 4.5379}
  RR_thigh_joint: {kp: 25, kd: 0.5, posture: 0.9, amplitude: -0.2, lower: -0.5236, upper: 4.5379}
  FL_calf_joint: {kp: 25, kd: 0.5, posture: -1.8, amplitude: -0.2}
  FR_calf_joint: {kp: 25, kd: 0.5, posture: -1.8, amplitude: -0.2}
  RL_calf_joint: {kp: 25, kd: 0.5, posture: -1.8, amplitude: 0.2}
  RR_calf_joint: {kp: 25, kd: 0.5, posture: -1.8, amplitude: 0.2}
