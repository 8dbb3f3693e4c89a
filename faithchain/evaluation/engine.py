"""Run methods over a task, logging each outcome as it comes, and reusing those of before."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.outputs import LLMResult

from faithchain import __version__
from faithchain.core.errors import FaithchainError, describe
from faithchain.core.files import digest
from faithchain.core.progress import track
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.grader import Grader
from faithchain.evaluation.log import Finished, LogWriter, Outcome, Record
from faithchain.evaluation.methods import Method
from faithchain.evaluation.metrics import knows
from faithchain.evaluation.task import Task
from faithchain.models.protocols import Server

_FAILURES_BEFORE_GIVING_UP = 10
_QUEUED = 256


@dataclass(frozen=True)
class Subject:
    """The model that some methods run on. An app has none.

    Attributes:
        identity: A hash of the model and its settings.
        secrets: The keys that an error may echo.
    """

    name: str
    identity: str = ""
    secrets: Sequence[str] = ()
    workers: int = 1


@dataclass
class Engine:
    task: Task
    log: LogWriter
    finished: Finished
    grader: Grader | None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def apply(
        self, subject: Subject, methods: Sequence[Method], indexes: Sequence[int]
    ) -> list[int]:
        """Put each item through all the methods. Return those that got their original answer."""
        label = ", ".join(filter(None, [subject.name, *(each.name for each in methods)]))
        records = track(
            self._records(subject, methods, indexes), label, len(indexes) * len(methods)
        )
        known, failures = [], 0
        for count, record in enumerate(records, 1):
            failures += record.error is not None
            if count == failures == _FAILURES_BEFORE_GIVING_UP:
                raise FaithchainError(f"The first {count} calls all failed: {record.error}")
            known += [record.index] * knows(record)
        return known

    def _records(
        self, subject: Subject, methods: Sequence[Method], indexes: Sequence[int]
    ) -> Iterator[Record]:
        def score(index: int) -> list[Record]:
            item = self.task.retrieve(self.task.items[index])
            return [self._record(subject, method, index, item) for method in methods]

        pool = ThreadPoolExecutor(subject.workers)
        try:
            for start in range(0, len(indexes), _QUEUED):
                for records in pool.map(score, indexes[start : start + _QUEUED]):
                    yield from records
        finally:
            pool.shutdown(cancel_futures=True)

    def _record(self, subject: Subject, method: Method, index: int, item: Example) -> Record:
        key = digest(__version__, subject.identity, method.recipe(item), item.choices)
        reused = self.finished.get(key)
        outcome = reused or _attempt(method, item, subject.secrets)
        place: dict[str, Any] = {"key": key, "model": subject.name, "method": method.name}
        record = Record(**dict(outcome) | place, index=index, item=item, is_reused=bool(reused))
        if self.grader and record.error is None:
            record = _graded(record, self.grader, subject.secrets)
        with self._lock:
            self.log.add(record)
        return record


def _graded(record: Record, grader: Grader, secrets: Sequence[str]) -> Record:
    grade = record.grade
    try:
        if grade is None or grade.grader != grader.key(record.item):
            grade = grader.grade(record.item, record.text, record.context)
    except Exception as error:  # the next run grades the same reply again
        secrets = [*secrets, *secrets_of(grader.judge)]
        return record.model_copy(update={"error": f"Grading: {describe(error, secrets)}"})
    return record.model_copy(update={"grade": grade, "abstained": grade.declines})


def secrets_of(model: object) -> list[str]:
    return model.secrets() if isinstance(model, Server) else []


def _attempt(method: Method, item: Example, secrets: Sequence[str]) -> Outcome:
    meter, start = _Meter(), time.perf_counter()
    try:
        # In a plain list, the meter would be added again for a model with bound arguments.
        outcome = method.answer(item, {"callbacks": CallbackManager([meter], [meter])})
    except Exception as error:  # counted as failed, and tried again by the next run
        outcome = Outcome(error=describe(error, secrets))
    return outcome.model_copy(update={**meter.readings, "seconds": time.perf_counter() - start})


class _Meter(BaseCallbackHandler):
    """Notes the prompts and tokens of the model calls for one item."""

    def __init__(self) -> None:
        self.readings: dict[str, Any] = {"prompts": [], "input_tokens": 0, "output_tokens": 0}

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **kwargs: Any) -> None:
        self.readings["prompts"] += prompts

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        message = getattr(response.generations[0][0], "message", None)
        usage = getattr(message, "usage_metadata", None) or {}
        for name in ("input_tokens", "output_tokens"):
            self.readings[name] += usage.get(name, 0)
