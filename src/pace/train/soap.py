"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

BETAS, EPSILON = (0.9, 0.99), 1e-8
REFRESH = 40  # steps between two eigendecompositions


class Soap(torch.optim.SGD):  # type: ignore[misc]
    """A robot's observations are strongly correlated, which Adam's scale for each single weight cannot undo.

    Call `precondition` before each `step`. It is apart so that each network can run it on a thread of its own.
    """

    def precondition(self, weights: Iterable[Tensor]) -> None:
        """Replaces each gradient with the direction to step in."""
        for weight in weights:
            weight.grad = self._direction(weight.grad, self.state[weight])

    def _direction(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        step, is_matrix = state["step"], gradient.ndim == 2
        if is_matrix:
            _track_bases(gradient, state)
            gradient = state["left"].T @ gradient @ state["right"]
        state["step"] = step = step + 1
        mean = state["mean"].lerp_(gradient, 1 - BETAS[0])
        square = state["square"].lerp_(gradient.square(), 1 - BETAS[1])
        direction = mean / square.sqrt().add_(EPSILON) * ((1 - BETAS[1] ** step) ** 0.5 / (1 - BETAS[0] ** step))
        return state["left"] @ direction @ state["right"].T if is_matrix else direction


def _track_bases(gradient: Tensor, state: dict[str, Any]) -> None:
    step = state["step"]
    if step == 0:
        for side, size in zip(("left", "right"), gradient.shape, strict=True):
            state[side] = torch.eye(size, device=gradient.device)
            state[f"{side}_covariance"] = torch.zeros_like(state[side])
    if step % 2 == 0:
        state["left_covariance"].addmm_(gradient, gradient.T, beta=BETAS[1])
        state["right_covariance"].addmm_(gradient.T, gradient, beta=BETAS[1])
    if step % REFRESH == REFRESH // 4:
        left, right = (torch.linalg.eigh(state[f"{side}_covariance"].double())[1].float() for side in ("left", "right"))
        to_left, to_right = left.T @ state["left"], state["right"].T @ right
        state["mean"] = to_left @ state["mean"] @ to_right
        state["square"] = to_left.square() @ state["square"] @ to_right.square()
        state["left"], state["right"] = left, right
