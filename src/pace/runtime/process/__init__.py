"""A run with no ROS, as three processes, so that the failure of one leaves the others to damp and to record.

    the program and the terminal ◄──► the law and the driver (`host`)
                     └──────► the recorder ◄──────┘

The last two run in sessions of their own, which no signal from the terminal reaches, and end after the first.
"""
