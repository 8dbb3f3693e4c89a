"""A log's figures, computed without a model."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from faithchain.evaluation.log import CLOSED_BOOK, Log, Record, Settings
from faithchain.evaluation.metrics import METRICS, Estimate, difference, estimate, knows

Subset = Literal["memorised", "all"]


class Row(BaseModel):
    """One method on one model.

    Attributes:
        n: The items that it finished. Failed ones are in no metric.
        gains: Each metric's paired difference from the run's first method.
        calls: The mean for one item, as are the tokens and the seconds.
    """

    model: str
    method: str
    subset: Subset
    n: int
    failed: int
    metrics: dict[str, Estimate | None]
    gains: dict[str, Estimate | None]
    calls: float
    input_tokens: float
    output_tokens: float
    seconds: float


class Report(BaseModel):
    settings: Settings
    log: Path
    rows: list[Row]


def summarise(log: Log, path: Path) -> Report:
    metrics = METRICS[log.settings.kind]
    rows = []
    bases: dict[tuple[str, Subset], list[Record]] = {}
    for model, subset, method, records in groups(log):
        done = [record for record in records if record.error is None]
        base = bases.setdefault((model, subset), done)
        rows.append(
            Row(
                model=model,
                method=method,
                subset=subset,
                n=len(done),
                failed=len(records) - len(done),
                metrics={name: estimate(metric, done) for name, metric in metrics.items()},
                gains={
                    name: difference(metric, done, base)
                    for name, metric in metrics.items()
                    if base is not done
                },
                calls=fmean(len(record.prompts) for record in records),
                input_tokens=fmean(record.input_tokens for record in records),
                output_tokens=fmean(record.output_tokens for record in records),
                seconds=fmean(record.seconds for record in records),
            )
        )
    return Report(settings=log.settings, log=path, rows=rows)


def groups(log: Log) -> Iterator[tuple[str, Subset, str, list[Record]]]:
    """Yield the records of each row, with its model, subset and method."""
    settings = log.settings
    records: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in sorted(log.records, key=lambda record: record.index):
        records[record.model, record.method].append(record)
    for model in settings.models:
        known = {each.index for each in records[model, CLOSED_BOOK] if knows(each)}
        # Items past the limit were chosen for being memorised, so they would bias "all".
        sample = range(len(log.records) if settings.limit is None else settings.limit)
        subsets: dict[Subset, set[int] | range] = {"memorised": known, "all": sample}
        for subset, indexes in subsets.items():
            for method in settings.methods:
                if chosen := [each for each in records[model, method] if each.index in indexes]:
                    yield model, subset, method, chosen
