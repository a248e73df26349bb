"""The energy that a run used, from its bag or from a battery's figures."""
