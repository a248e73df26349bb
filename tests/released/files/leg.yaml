# PACE robot file. Units are SI: rad, N m and rad/s; on a sliding joint m, N and m/s.
#
# FILL IN before use on a real robot:
#   - kp and kd of each joint: the gains that the drives really run, and that the policy will use
#   - firmware: your note of firmware and filter settings
#   - base_rpy, unless the robot hangs as the model stands
#
# GUESSED from the model; check them:
#   - limbs (1), mirror pairs (0) and feet (0), from its shape
#   - the posture, from its keyframe or else its zero
#   - amplitudes inside each joint's limits; `pace excite --dry-run` checks them, and checks for collisions

version: 1
name: leg
model: leg.xml  # relative to this file

# Your note of the drives' firmware and filter settings. A fit holds for one such setting only.
firmware: null

# Hz, only if the PD law runs at exactly this rate. Leave it null for drives with their own fast loop.
servo_rate: null

# How the base hangs: roll, pitch and yaw from its pose in the model.
base_rpy: [0, 0, 0]

# Joint-limit protection begins this far inside each limit.
protection_band: 0.05

feet: []

# Seconds from sensor through policy to controller, which training includes.
policy_latency: 0.005

excitation:
  duration: 4
  start_frequency: 0.1
  end_frequency: 6  # Hz; twice the gait's highest frequency, if the rig allows
  sweep: linear  # linear or log
  rate: 100  # Hz at which targets are sent and logged

# Under ROS 2. docs/ros.md lists the other keys.
ros:
  controller: pace  # or one of the robot's own: forward_position, pid, joint_states
  drive: effort  # FILL IN: effort, gains (it takes a position, kp and kd) or position

# posture is the centre of the excitation, and where a joint is held if a recording lacks it.
# The sign of amplitude is the direction: twins mirror each other, and the pairs cancel each other's push.
# A drive that loses torque with speed also takes no_load_speed and stall_torque.
# For the energy reward, copper_loss is R / (ratio * k_t)^2; without it, a default is scaled from the effort limit.
joints:

  # Limb 1
  hip:
    kp: 25
    kd: 0.6
    lower: -2.5
    upper: 2.5
    effort_limit: 30.0
    velocity_limit: null
    posture: 0.0
    amplitude: 0.25
    mirror: null
  thigh:
    kp: 25
    kd: 0.6
    lower: -2.5
    upper: 2.5
    effort_limit: 30.0
    velocity_limit: null
    posture: 0.0
    amplitude: 0.25
    mirror: null
  knee:
    kp: 25
    kd: 0.6
    lower: -2.5
    upper: 2.5
    effort_limit: 30.0
    velocity_limit: null
    posture: 0.0
    amplitude: -0.25
    mirror: null
