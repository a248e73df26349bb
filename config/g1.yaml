# Unitree G1 with 29 joints, through PACE's driver or the ros2_control plugin of NVIDIA-ISAAC-ROS/isaac_ros_robots.
# Read docs/g1.md first. This file has not run on a real G1.
version: 1
name: g1
model: g1_29dof.urdf  # Unitree's, for your revision of the robot: put it beside this file
xacro_args: {network_interface: eth0, with_hands: false}  # only the plugin needs them
firmware: null  # FILL IN: the version that the Unitree app shows

feet: [left_ankle_roll_link, right_ankle_roll_link]
excitation: {duration: 20, start_frequency: 0.1, end_frequency: 5, rate: 500}

# On a gantry, by the shoulders. Measure your own ropes.
mount: ropes
ropes:
  - {body: torso_link, at: [0, 0.1, 0.28], length: 0.6}
  - {body: torso_link, at: [0, -0.1, 0.28], length: 0.6}

# Two motors turn each of these pairs through rods. The ratios are nominal.
shared_motors:
  - {joints: [left_ankle_pitch_joint, left_ankle_roll_joint], motors: [[1, 1], [1, -1]]}
  - {joints: [right_ankle_pitch_joint, right_ankle_roll_joint], motors: [[1, 1], [1, -1]]}
  - {joints: [waist_roll_joint, waist_pitch_joint], motors: [[1, 1], [1, -1]]}

ros:
  description: package://unitree_g1_description/urdf/g1_real_hardware.urdf.xacro
  drive: gains  # each motor runs its own PD law
  interfaces: {kp: kp, kd: kd, zeroed: [velocity, effort]}
  imu_sensor: imu  # the one in the pelvis
  imu_rpy: [0, 0, 0]

# Set kp and kd to those that your policy will use. The limits come from the model, and the amplitudes are guessed.
joints:
  left_hip_pitch_joint: {kp: 100, kd: 2, posture: -0.1}
  right_hip_pitch_joint: {kp: 100, kd: 2, posture: -0.1}
  left_hip_roll_joint: {kp: 100, kd: 2, posture: 0}
  right_hip_roll_joint: {kp: 100, kd: 2, posture: 0}
  left_hip_yaw_joint: {kp: 100, kd: 2, posture: 0}
  right_hip_yaw_joint: {kp: 100, kd: 2, posture: 0}
  left_knee_joint: {kp: 150, kd: 4, posture: 0.3}
  right_knee_joint: {kp: 150, kd: 4, posture: 0.3}
  left_ankle_pitch_joint: {kp: 40, kd: 2, posture: -0.2}
  right_ankle_pitch_joint: {kp: 40, kd: 2, posture: -0.2}
  left_ankle_roll_joint: {kp: 40, kd: 2, posture: 0}
  right_ankle_roll_joint: {kp: 40, kd: 2, posture: 0}
  waist_yaw_joint: {kp: 200, kd: 5}
  waist_roll_joint: {kp: 200, kd: 5}
  waist_pitch_joint: {kp: 200, kd: 5}
  left_shoulder_pitch_joint: {kp: 40, kd: 1, posture: 0}
  right_shoulder_pitch_joint: {kp: 40, kd: 1, posture: 0}
  left_shoulder_roll_joint: {kp: 40, kd: 1, posture: 0.25}
  right_shoulder_roll_joint: {kp: 40, kd: 1, posture: -0.25}
  left_shoulder_yaw_joint: {kp: 40, kd: 1, posture: 0}
  right_shoulder_yaw_joint: {kp: 40, kd: 1, posture: 0}
  left_elbow_joint: {kp: 40, kd: 1, posture: 0.97}
  right_elbow_joint: {kp: 40, kd: 1, posture: 0.97}
  left_wrist_roll_joint: {kp: 40, kd: 1, posture: 0}
  right_wrist_roll_joint: {kp: 40, kd: 1, posture: 0}
  left_wrist_pitch_joint: {kp: 40, kd: 1, posture: 0}
  right_wrist_pitch_joint: {kp: 40, kd: 1, posture: 0}
  left_wrist_yaw_joint: {kp: 40, kd: 1, posture: 0}
  right_wrist_yaw_joint: {kp: 40, kd: 1, posture: 0}
