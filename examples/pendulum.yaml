model: pendulum.xml
excitation: {duration: 6, rate: 200}
ros: {drive: gains}
joints:
  shoulder: {kp: 20, kd: 0.5}
