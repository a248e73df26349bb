"""The ways in which a robot's base is held: clamped, moved by an IMU, on ropes, or free on the ground."""
