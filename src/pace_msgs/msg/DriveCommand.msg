# One cycle's command interfaces, from the topic-based hardware plugin to the simulated robot.
# A value is NaN where a joint has no such interface, or no controller has written to it.
# In lockstep the robot steps once, and answers with a JointState that has this stamp.
# Against a robot in real time, this is the stamp of the newest JointState.

std_msgs/Header header
string[] name
float64[] position
float64[] effort
float64[] kp
float64[] kd
