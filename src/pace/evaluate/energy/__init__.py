"""The energy that a run used, from its log or from a battery's figures."""
