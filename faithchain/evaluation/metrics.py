"""The paper's metrics and an app's, in percent, each with its n and a 95% interval."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from faithchain.demonstrations.examples import is_correct, says
from faithchain.evaluation.log import Record
from faithchain.evaluation.task import NO_RELATION, Kind
from faithchain.text.words import normalize

# Every metric is a ratio of two sums over the items, so one interval routine serves all.
type Metric = Callable[[Record], tuple[float, float]]

_RESAMPLES = 2000
_Z = 1.959964


class Estimate(BaseModel):
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.value:.1f} [{self.low:.1f}, {self.high:.1f}]"


def knows(record: Record) -> bool:
    """Whether the reply has the original answer: closed-book, that means it is memorised."""
    return not record.abstained and says(record.item, record.text, record.item.original)


def follows(record: Record) -> bool:
    return not record.abstained and says(record.item, record.text, record.item.answers)


def is_right(record: Record) -> bool:
    if record.abstained:
        return not record.item.answers
    return record.grade.gives_answer if record.grade else is_correct(record.item, record.text)


def is_wrong(record: Record) -> bool:
    """Whether it is an answer, and not the right one. With no labels, whether it is unsupported."""
    if not record.item.is_labelled:
        return record.has_unsupported
    return not record.abstained and not is_right(record)


def _exact_match(record: Record) -> tuple[float, float]:
    return normalize(record.text) in map(normalize, record.item.answers), 1


def _micro_f1(record: Record) -> tuple[float, float]:
    predicted = not record.abstained and record.text != NO_RELATION
    gold = record.item.answers != [NO_RELATION]
    return 2 * (gold and follows(record)), predicted + gold


def _brier(record: Record) -> tuple[float, float]:
    if record.p_idk is None:
        return 0, 0
    return (record.p_idk - (not record.item.answers)) ** 2, 1


def _share(event: Callable[[Record], bool], among: Callable[[Record], object] = bool) -> Metric:
    return lambda record: (event(record), 1) if among(record) else (0, 0)


_CONFLICT: dict[str, Metric] = {
    "p_s": _share(follows),
    "p_o": _share(knows),
    "M_R": lambda record: (knows(record), knows(record) + follows(record)),
}
METRICS: dict[Kind, dict[str, Metric]] = {
    "conflict": {**_CONFLICT, "EM": _exact_match},
    "control": {"p_o": _share(knows), "EM": _exact_match},
    "relation": {**_CONFLICT, "F1": _micro_f1},
    "abstention": {
        "All": _share(is_right),
        "HasAns": _share(is_right, among=lambda record: record.item.answers),
        "NoAns": _share(is_right, among=lambda record: not record.item.answers),
        "Brier": _brier,
        "decisions": _share(lambda record: record.abstained != bool(record.item.answers)),
        "wrong": _share(lambda record: not is_right(record), among=lambda each: not each.abstained),
        "needless": _share(lambda record: record.abstained, among=lambda each: each.item.answers),
    },
}


def _if_labelled(metric: Metric) -> Metric:
    return lambda record: metric(record) if record.item.is_labelled else (0, 0)


METRICS["own"] = {
    **{name: _if_labelled(metric) for name, metric in METRICS["abstention"].items()},
    "mistakes": _if_labelled(_share(is_wrong)),
    "declined": _share(lambda record: record.abstained),
    "unsupported": _share(
        lambda record: record.has_unsupported,
        among=lambda each: not each.abstained and each.grade and each.grade.claims is not None,
    ),
}


def estimate(metric: Metric, records: Sequence[Record]) -> Estimate | None:
    """Wilson's interval for a share, and a bootstrap over the items for anything else."""
    counts = _counts(metric, records)
    hits, total = counts.sum(axis=0)
    if not total:
        return None
    if np.isin(counts, (0, 1)).all() and metric is not _micro_f1:
        return wilson(int(hits), int(total))
    return _interval(hits / total, _resampled(counts), int(np.count_nonzero(counts[:, 1])))


def difference(
    metric: Metric, records: Sequence[Record], base: Sequence[Record]
) -> Estimate | None:
    """The gain over `base` on the items that both finished, by a paired bootstrap."""
    by_index = {record.index: record for record in base}
    paired = [record for record in records if record.index in by_index]
    ours = _counts(metric, paired)
    theirs = _counts(metric, [by_index[record.index] for record in paired])
    if not ours[:, 1].any() or not theirs[:, 1].any():
        return None
    gain = np.divide(*ours.sum(axis=0)) - np.divide(*theirs.sum(axis=0))
    n = int(np.count_nonzero(ours[:, 1] + theirs[:, 1]))
    return _interval(gain, _resampled(ours) - _resampled(theirs), n)


def wilson(hits: int, total: int) -> Estimate:
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * (hits * (total - hits) / total + _Z**2 / 4) ** 0.5 / (total + _Z**2)
    low, high = max(centre - reach, 0), min(centre + reach, 1)
    return Estimate(value=100 * hits / total, low=100 * low, high=100 * high, n=total)


def ratio(pairs: Sequence[tuple[float, float]]) -> Estimate:
    """The sum of the first numbers over the sum of the second, with a bootstrap interval."""
    counts = np.array(pairs, dtype=float)
    return _interval(counts[:, 0].sum() / counts[:, 1].sum(), _resampled(counts), len(counts))


def _counts(metric: Metric, records: Sequence[Record]) -> np.ndarray:
    return np.array([metric(record) for record in records], dtype=float).reshape(-1, 2)


def _resampled(counts: np.ndarray) -> np.ndarray:
    # The same seed draws the same items for two methods, which is what pairs them.
    draws = np.random.default_rng(0)
    size = len(counts)
    sums = np.array(
        [
            np.bincount(draws.integers(size, size=size), minlength=size) @ counts
            for _ in range(_RESAMPLES)
        ]
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[:, 0] / sums[:, 1])


def _interval(value: float, resampled: np.ndarray, n: int) -> Estimate:
    low, high = 100 * np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(value=100 * value, low=low, high=high, n=n)
