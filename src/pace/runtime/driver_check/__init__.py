"""Watches a driver with no torque, and says what is wrong with it."""
