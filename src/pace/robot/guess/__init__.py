"""Guesses what a robot file leaves out: the stance, the gains and the amplitudes."""
