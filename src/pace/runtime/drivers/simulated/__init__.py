"""The simulated robot, with the sensors and the faults of a real one."""
