"""Trains a walking policy on a fitted robot. Torch is imported only once a training starts."""

from pace.train.job import Training, train

__all__ = ["Training", "train"]
