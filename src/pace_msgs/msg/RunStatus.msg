# What an excitation or a deployment is doing, ten times a second.

string phase  # waiting, checking, easing or signal; or a deployment's mode; and at last end
string text
string question  # the service that the operator's Enter would call, if any
string fault  # its code, if there is one
bool standing  # damping would drop the robot
bool supported  # it needs no balancing, or its harness carries it
