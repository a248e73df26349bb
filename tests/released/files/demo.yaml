# The bundled quadruped: `--robot demo`.
version: 1
name: demo
model: demo.xml
firmware: simulated drives
feet: [FL_foot, FR_foot, RL_foot, RR_foot]
excitation: {duration: 20, start_frequency: 0.1, end_frequency: 8, sweep: linear, rate: 400}
joints:
  FL_hip: {kp: 25, kd: 0.5, velocity_limit: 30}
  FL_thigh: {kp: 25, kd: 0.5, velocity_limit: 30}
  FL_knee: {kp: 25, kd: 0.5, velocity_limit: 20}
  FR_hip: {kp: 25, kd: 0.5, velocity_limit: 30}
  FR_thigh: {kp: 25, kd: 0.5, velocity_limit: 30}
  FR_knee: {kp: 25, kd: 0.5, velocity_limit: 20}
  RL_hip: {kp: 25, kd: 0.5, velocity_limit: 30}
  RL_thigh: {kp: 25, kd: 0.5, velocity_limit: 30}
  RL_knee: {kp: 25, kd: 0.5, velocity_limit: 20}
  RR_hip: {kp: 25, kd: 0.5, velocity_limit: 30}
  RR_thigh: {kp: 25, kd: 0.5, velocity_limit: 30}
  RR_knee: {kp: 25, kd: 0.5, velocity_limit: 20}
