"""Logistic regression on the encoders' features, and folds that keep a source together."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from faithchain.evaluation.metrics import wilson

FOLDS = 4


def fold_of(source: str) -> int:
    return zlib.crc32(source.encode()) % FOLDS


def fit_linear(
    name: str, inputs: Tensor, allowed: Tensor, weights: Tensor, penalty: float, handmade: int = 0
) -> dict[str, Tensor]:
    """Fit a softmax layer, and return its tensors under `name`.

    Args:
        allowed: For each example, which classes would be right. There may be several.
        handmade: How many of the last inputs are not encoder states. They are penalised less.
    """
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-3
    spread[len(spread) - handmade :] /= 5
    scaled = (inputs - mean) / spread
    weight = torch.zeros(allowed.shape[1], len(mean), requires_grad=True)
    bias = torch.zeros(allowed.shape[1], requires_grad=True)

    def loss() -> Tensor:
        fit = (losses(scaled @ weight.T + bias, allowed) * weights).mean()
        return fit + penalty * weight.square().sum()

    minimise(loss, [weight, bias])
    unscaled = weight.detach() / spread
    return {f"{name}.weight": unscaled, f"{name}.bias": bias.detach() - unscaled @ mean}


def losses(logits: Tensor, allowed: Tensor) -> Tensor:
    return -logits.log_softmax(1).masked_fill(~allowed, -1e9).logsumexp(1)


def minimise(loss: Any, parameters: list[Tensor]) -> None:
    optimiser: Any = torch.optim.LBFGS(parameters, max_iter=50, line_search_fn="strong_wolfe")

    def step() -> Any:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(step)


def share(outcomes: Iterable[Any]) -> str:
    """The percentage that are true, with its interval and its sample size."""
    found = [*map(bool, outcomes)]
    return f"{wilson(sum(found), len(found))} (n = {len(found)})" if found else "-"


def balanced_accuracy(wrongly: Any, rightly: Any) -> str:
    """From whether each answerable and each unanswerable turn was declined."""
    kept, declined = 1 - np.mean(wrongly), np.mean(rightly)
    variance = kept * (1 - kept) / len(wrongly) + declined * (1 - declined) / len(rightly)
    value, reach = 50 * (kept + declined), 50 * 1.96 * variance**0.5
    return f"{value:.1f} [{value - reach:.1f}, {min(value + reach, 100):.1f}]"
