# Only a simulated robot publishes this.

float64 servo_rate  # Hz of its PD law; zero for a drive with a fast loop of its own
string integrator
bool realtime
bool lockstep  # it steps once for each sample, whatever the stamps say
float64 timeout  # s for which it waits for a silent node; zero if it waits for none
