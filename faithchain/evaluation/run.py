"""Run methods over a dataset, logging each outcome as it comes, and reusing those of before."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from faithchain import __version__
from faithchain.adapters.chain import AbstainingQAChain
from faithchain.core.errors import FaithchainError, UsageError, describe
from faithchain.core.files import digest, write_atomically
from faithchain.core.progress import track
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.log import CLOSED_BOOK, Log, Outcome, Record, Settings, finished_outcomes
from faithchain.evaluation.methods import (
    FAITHCHAIN,
    ORDINARY,
    ORDINARY_PROMPT,
    Method,
    Methods,
    expand,
)
from faithchain.evaluation.metrics import knows
from faithchain.evaluation.own_data import load_own
from faithchain.evaluation.report import Report, summarise
from faithchain.evaluation.task import Split, Task
from faithchain.models import ModelLike
from faithchain.models.protocols import Server

StrPath = str | os.PathLike[str]

DEFAULT_LIMIT = 50
_FAILURES_BEFORE_GIVING_UP = 10
_SCREENED_AT_ONCE = 20
# Enough for the short answers of the named datasets, and a bound on a model that rambles.
_ANSWER_TOKENS, _CLOSED_BOOK_TOKENS = 40, 16


def evaluate(
    dataset: StrPath,
    models: ModelLike | Sequence[ModelLike] = None,
    *,
    judge: ModelLike = None,
    methods: Sequence[str] = (ORDINARY, FAITHCHAIN),
    limit: int | None = None,
    memorised: int | None = None,
    k: int = 4,
    split: Split = "test",
    seed: int = 0,
    data_dir: StrPath | None = None,
    docs: Sequence[StrPath] = (),
    embeddings: str | None = None,
    prompt: str = ORDINARY_PROMPT,
    calibration: StrPath | None = None,
    concurrency: int = 8,
    log_dir: StrPath = "faithchain-runs",
) -> Report:
    """Compare methods on a named dataset or on your own file, as `faithchain eval` does.

    Args:
        dataset: A name such as "nq", or a JSONL or CSV file.
        models: One model or several, each as `AbstainingQAChain` takes it.
        judge: The judge of the faithchain row, as `AbstainingQAChain` takes it.
        methods: The rows to compute. The first is what the others are compared with.
        limit: How many items to score: by default 50 of a named dataset, or all of your file.
        memorised: Also score this many items that the model answers closed-book.
        k: How many demonstrations to select.
        docs: Retrieve each question's context from these files and folders.
        prompt: The ordinary prompt to compare with, with `{context}` and `{question}` in it.
        concurrency: How many calls a server gets at once.
    """
    if "{context}" not in prompt or not ("{question}" in prompt or "{input}" in prompt):
        raise UsageError("The ordinary prompt needs a {context} and a {question} in it.")
    named = DATASETS.get(os.fspath(dataset))
    if named:
        task = named(Path(data_dir) if data_dir else None, split, seed)
        limit = DEFAULT_LIMIT if limit is None else limit
    else:
        task = load_own(Path(dataset), [Path(each) for each in docs], embeddings, seed, limit)
    several = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    chains = [AbstainingQAChain(each, judge=judge, calibration=calibration) for each in several]
    writers = [chain.pipeline.writer for chain in chains]
    settings = Settings(
        dataset=Path(dataset).name,
        kind=task.kind,
        split=split,
        models=[writer.name for writer in writers],
        methods=expand(methods, task),
        limit=limit,
        memorised=memorised,
        k=k,
        seed=seed,
        faithchain=__version__,
    )
    if len(set(settings.models)) < len(writers):
        raise UsageError(f"Two of the models have the same name: {settings.models}.")
    identities = [
        (each.pipeline.writer.identity(), each.pipeline.judge.model.identity()) for each in chains
    ]
    name = digest(settings, identities, prompt, calibration, None if named else task.items)
    path = Path(log_dir) / f"{Path(dataset).stem}-{name}.jsonl"
    with FileLock(path.with_suffix(".lock")), _Run(path, settings, task, concurrency) as run:
        for chain in chains:
            rows = Methods(chain, task, k, prompt, embeddings)
            run.score(chain, rows, short_answers=bool(named))
    return summarise(Log.read(path), path)


class _Run:
    """Appends to one log. An outcome with the same key, from any log beside it, is reused."""

    def __init__(self, path: Path, settings: Settings, task: Task, concurrency: int) -> None:
        self._path, self._settings, self._task = path, settings, task
        self._concurrency = concurrency
        self._finished = dict(finished_outcomes(path.parent))
        self._log = Log(settings=settings, records=[])

    def __enter__(self) -> "_Run":
        # Earlier records stay until the run is through, so that a second kill loses none of them.
        earlier = Log.read(self._path) if self._path.exists() else self._log
        write_atomically(self._path, earlier.lines())
        self._file: IO[str] = self._path.open("a", encoding="utf-8")
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._file.close()
        if error is None:
            write_atomically(self._path, self._log.lines())

    def score(self, chain: AbstainingQAChain, methods: Methods, *, short_answers: bool) -> None:
        self._model = model = chain.pipeline.writer
        room = model.window.answer_tokens
        capped = short_answers and model.method == "exact"
        indexes = list(range(len(self._task.items)))[: self._settings.limit]
        try:
            if self._task.kind != "abstention":
                model.window.answer_tokens = _CLOSED_BOOK_TOKENS if capped else room
                indexes = self._screen(methods.build(CLOSED_BOOK), indexes)
            # The chain drops a cut sentence, so it and its rival write as they do in an app.
            in_full = {FAITHCHAIN, ORDINARY} if FAITHCHAIN in self._settings.methods else set()
            for name in self._settings.methods:
                is_short = capped and name not in in_full
                model.window.answer_tokens = _ANSWER_TOKENS if is_short else room
                self._apply(methods.build(name), indexes)
        finally:
            model.window.answer_tokens = room

    def _screen(self, closed_book: Method, sample: list[int]) -> list[int]:
        """Return the sample, and further items until enough are memorised."""
        known = [each.index for each in self._apply(closed_book, sample) if knows(each)]
        wanted, count = self._settings.memorised or 0, len(self._task.items)
        for start in range(len(sample), count, _SCREENED_AT_ONCE):
            if len(known) >= wanted:
                break
            records = self._apply(closed_book, range(start, min(start + _SCREENED_AT_ONCE, count)))
            known += [each.index for each in records if knows(each)]
        return sorted({*sample, *known[:wanted]})

    def _apply(self, method: Method, indexes: Sequence[int]) -> list[Record]:
        records: list[Record] = []
        label = f"{self._model.name}, {method.name}"
        for record in track(self._records(method, indexes), label, len(indexes)):
            self._file.write(record.model_dump_json() + "\n")
            self._file.flush()
            records.append(record)
            if len(records) == _FAILURES_BEFORE_GIVING_UP and all(each.error for each in records):
                raise FaithchainError(f"The first {len(records)} calls all failed: {record.error}")
        records.sort(key=lambda record: record.index)
        self._log.records += records
        return records

    def _records(self, method: Method, indexes: Sequence[int]) -> Iterator[Record]:
        model, items = self._model, self._task.items
        identity, secrets = model.identity(), model.secrets() if isinstance(model, Server) else []
        keys = {
            index: digest(__version__, identity, method.recipe(items[index]), items[index].choices)
            for index in indexes
        }

        def record(index: int) -> Record:
            outcome = self._finished.get(keys[index]) or _attempt(method, items[index], secrets)
            place: dict[str, Any] = {
                "key": keys[index],
                "model": model.name,
                "method": method.name,
            }
            return Record(**dict(outcome) | place, index=index, item=items[index])

        pool = ThreadPoolExecutor(1 if model.concurrency == 1 else self._concurrency)
        try:
            for future in as_completed([pool.submit(record, index) for index in indexes]):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _attempt(method: Method, item: Example, secrets: Sequence[str]) -> Outcome:
    meter, start = _Meter(), time.perf_counter()
    try:
        outcome = method.answer(item, {"callbacks": [meter]})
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
