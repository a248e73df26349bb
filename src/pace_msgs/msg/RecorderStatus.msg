string bag
uint64 samples  # of the joints, so far
string error  # why it cannot write; otherwise empty
bool closed
