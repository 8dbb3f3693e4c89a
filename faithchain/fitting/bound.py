"""A threshold with a finite-sample bound on wrong answers, by Learn-then-Test."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import binom

CONFIDENCE = 0.9

# Thresholds are tested in rising order until one fails. A single such run is ended by one early
# error, so three runs start at different places and share the 10% risk.
_RUNS = 3
_RISK = (1 - CONFIDENCE) / _RUNS
_CANDIDATES = 40


def answers_needed(max_error: float) -> int:
    """The fewest answers that can prove the bound, if none of them is wrong."""
    return math.ceil(math.log(_RISK) / math.log(1 - max_error))


def pick_threshold(
    earlier: Sequence[float], scores: Sequence[float], wrong: Sequence[bool], max_error: float
) -> float | None:
    """Return the highest threshold that is shown to keep the bound, if there is one.

    Args:
        earlier: `p_idk` on other examples. The candidates come from these, as the test requires.
        scores: `p_idk` for each answer to the held-out examples.
        wrong: Whether each of those answers is wrong.
    """
    least_share = answers_needed(max_error) / max(len(scores), 1)
    if least_share > 1:
        return None
    thresholds = np.quantile(earlier, np.linspace(least_share, 1, _CANDIDATES))
    answered = np.asarray(scores)[:, None] <= thresholds
    errors = (answered & np.asarray(wrong)[:, None]).sum(axis=0)
    passes = binom.cdf(errors, answered.sum(axis=0), max_error) <= _RISK
    proven = []
    for run in range(_RUNS):
        start = 2 + run * _CANDIDATES // 5
        proven += list(thresholds[start:][np.logical_and.accumulate(passes[start:])])
    return float(max(proven)) if proven else None
