bool keyboard  # it has a terminal
bool attended  # a key of the operator's would be heard
