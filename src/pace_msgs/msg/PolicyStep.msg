# One step of a deployed policy. Joints are in the order of the policy's metadata.

std_msgs/Header header  # the stamp of the controller's Sample that it answers, which its Targets carry too
uint64 sequence  # of that Sample
string mode  # passive, stand_up, hold, walk, lie_down or damping
bool policy_in_control  # the targets are the policy's own, and not a blend

float64[] command  # vx, vy and wz, after clamping and smoothing
float64[] base_velocity  # the same three as measured; vx and vy are NaN without odometry
float32[] observation
float64[] action
float64[] requested  # the targets that were sent; the Sample has the protected ones
float64[] position
float64[] effort

float64 latency  # s from a reading to the first cycle with its targets, for the newest that is known
float64 compute_time  # s from the Sample's arrival until its targets were ready
