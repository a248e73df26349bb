# One cycle of pace_controller. Readings are taken before the cycle's command acts.

std_msgs/Header header  # the wall clock's time at the start, and steady time since
uint64 sequence  # rises by one each cycle, so that a lost sample shows
float64 rate  # of the control loop, Hz
builtin_interfaces/Time target_stamp  # of the newest Targets that had arrived

string drive  # effort, gains or position
string state  # holding, proving, following or damping
string fault  # why it is damping; otherwise empty
string fault_joint  # where, if one joint was the cause
bool may_run  # the emergency stop's heartbeat is heard, and says run

string[] name
float64[] position
float64[] velocity
float64[] requested  # the target as it was sent
float64[] target  # after protection, and after the ramp from the measured posture
float64[] command  # written to the drive: an effort, or else a position
float64[] effort  # commanded, or predicted for a drive that runs the PD law itself
float64[] kp
float64[] kd

# The reported speed over the position's rate of change: near 1 if both are right, and NaN until the joint has moved.
float64[] speed_ratio
# The joint that moved when fault_joint was nudged. It is fault_joint itself if its speed moved, and its position did not.
string moved_joint
