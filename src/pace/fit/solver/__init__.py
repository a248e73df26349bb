"""Minimises the position error of one model: its objective, its Jacobian and its optimisers."""
