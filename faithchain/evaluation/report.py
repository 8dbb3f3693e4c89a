"""A log's figures, computed without a model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from faithchain.evaluation.log import CLOSED_BOOK, Log, Record, Settings
from faithchain.evaluation.metrics import METRICS, Estimate, difference, estimate, knows
from faithchain.evaluation.summary import LEAST_FOR_A_VERDICT, in_plain_words
from faithchain.evaluation.task import Kind

Subset = Literal["memorised", "all"]

_CONFLICT = (
    "p_s: gives the context's answer. p_o: gives the original one. M_R = p_o / (p_o + p_s). "
    "Memorised items are those that the model answers closed-book."
)
LEGEND: dict[Kind, str] = {
    "conflict": f"{_CONFLICT} EM: exact match.",
    "relation": f"{_CONFLICT} F1: micro-averaged, without 'no relation'.",
    "control": "The contexts are unchanged. p_o: gives the answer. EM: exact match.",
    "abstention": (
        "All, HasAns, NoAns: right on all, answerable and unanswerable items. decisions: rightly "
        "answered or declined. wrong: of the answers given. needless: answerable items declined. "
        "Calls and tokens are for one item."
    ),
    "own": "Shares are in percent, with 95% intervals. Calls and tokens are for one question.",
}
_PLAIN_NAMES = {
    "All": "right replies",
    "mistakes": "wrong answers",
    "needless": "answerable, but declined",
    "declined": "declined",
    "unsupported": "answers with an unsupported sentence",
}
_MAIN_METRIC = {"conflict": "p_s", "relation": "p_s", "control": "p_o", "abstention": "All"}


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

    def cells(self) -> dict[str, str]:
        shares = {name: str(value or "-") for name, value in self.metrics.items()}
        if _PLAIN_NAMES.keys() <= shares.keys():
            shares = {plain: shares[name] for name, plain in _PLAIN_NAMES.items()}
        return {
            "n": str(self.n),
            "failed": str(self.failed),
            **shares,
            "calls": f"{self.calls:.1f}",
            "tokens": f"{self.input_tokens + self.output_tokens:.0f}",
        }


class Report(BaseModel):
    """A run's results.

    Attributes:
        errors: How many items failed with each message.
        summary: For your own questions, the outcome in a few plain sentences.
    """

    settings: Settings
    log: Path
    rows: list[Row]
    errors: dict[str, int]
    summary: list[str] = []


def read_report(path: Path) -> Report:
    return summarise(Log.read(path, Record.slim), path)


def summarise(log: Log, path: Path) -> Report:
    metrics = METRICS[log.settings.kind]
    rows = []
    done_by_model: dict[str, dict[str, list[Record]]] = defaultdict(dict)
    bases: dict[tuple[str, Subset], list[Record]] = {}
    for model, subset, method, records in groups(log):
        done = [record for record in records if record.error is None]
        done_by_model[model][method] = done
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
    errors = Counter(record.error for record in log.records if record.error)
    return Report(
        settings=log.settings,
        log=path,
        rows=rows,
        errors=dict(errors.most_common(10)),
        summary=[*in_plain_words(log.settings, done_by_model)]
        if log.settings.kind == "own"
        else [],
    )


def conclusions(kind: Kind, rows: Sequence[Row]) -> list[str]:
    """Say whether each method beats the first one, on a named dataset's main metric."""
    return [] if kind == "own" else [_conclusion(kind, row, rows[0]) for row in rows[1:]]


def _conclusion(kind: Kind, row: Row, base: Row) -> str:
    name = _MAIN_METRIC[kind]
    if (gain := row.gains.get(name)) is None:
        return f"{row.method} and {base.method} finished no item in common."
    if gain.low <= 0 <= gain.high or gain.n < LEAST_FOR_A_VERDICT:
        verb = "is not shown to differ from"
    else:
        verb = "beats" if gain.value > 0 else "trails"
    return (
        f"{row.method} {verb} {base.method}: {name} {gain.value:+.1f} points "
        f"[{gain.low:+.1f}, {gain.high:+.1f}], paired on {gain.n} items."
    )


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
