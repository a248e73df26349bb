# Joint targets for pace_controller, as encoder readings in rad (m on a sliding joint).

# A message whose stamp is no newer than the last one's is ignored. A stamp of zero always counts.
std_msgs/Header header

# Any of the controller's joints, in any order. The others keep their targets.
string[] name
float64[] position

# One for each name, or empty for the controller's own gains.
float64[] kp
float64[] kd

# Go to damping now, and stay there until reset. The other fields are then ignored.
bool stop
