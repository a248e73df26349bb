"""Trains a walking policy on a fitted robot. Only `learner`, `checkpoint` and `export` need torch."""

from pace.train.job import Training, train

__all__ = ["Training", "train"]
