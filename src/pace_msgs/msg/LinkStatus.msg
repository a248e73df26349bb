float64[] round_trip  # s through the simulator's link: the median, and the 99th percentile
