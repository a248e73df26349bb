"""How slowly a robot moves between its posture and an excitation's centre."""

EASING_SPEED = 0.6  # rad/s on average
SETTLING = 0.7  # s at a posture; longer than the controller's ramp
