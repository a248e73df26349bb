"""Recordings matched to a robot, resampled and scored: what the fit and the validation share."""
