joints: [RR_knee, RR_thigh, RR_hip, RL_knee, RL_thigh, RL_hip, FR_knee, FR_thigh, FR_hip, FL_knee, FL_thigh, FL_hip]
observation:
- term: linear_velocity
  steps: [0]
- term: angular_velocity
  steps: [0]
- term: gravity
  steps: [0]
- term: command
  steps: [0]
- term: position
  steps: [0]
- term: velocity
  steps: [0]
- term: last_action
  steps: [0]
action:
  offset: [-1.5, 0.9, 0.0, -1.5, 0.9, 0.0, -1.5, 0.9, 0.0, -1.5, 0.9, 0.0]
posture: [-1.5, 0.9, 0.0, -1.5, 0.9, 0.0, -1.5, 0.9, 0.0, -1.5, 0.9, 0.0]
kp: [25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0, 25.0]
kd: [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]
rate: 50.0
action_scale: [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]
commands:
  vx: [-0.5, 1.0]
  vy: [-0.3, 0.3]
  wz: [-1.0, 1.0]
