"""A run's log: one JSON line of settings, then one for each finished item."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, Self

from pydantic import BaseModel, ValidationError

from faithchain.core.answer import Claim
from faithchain.core.errors import UsageError
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.task import Kind, Split

CLOSED_BOOK = "closed-book"
_LONGEST_HEADER = 1_000_000  # so that some other large file is refused unread


class Settings(BaseModel):
    version: Literal[1, 2] = 2
    dataset: str
    kind: Kind
    split: Split
    models: list[str]
    methods: list[str]
    limit: int | None
    memorised: int | None
    k: int
    seed: int
    faithchain: str
    grader: str | None = None
    judges: list[str] = []


class Grade(BaseModel):
    """What a grader made of a reply, from its text alone.

    Attributes:
        grader: A hash of the grader and of the gold answers.
        gives_answer: Whether it gives a gold answer.
        claims: Its sentences. `None` where no context is known to check them against.
    """

    grader: str
    declines: bool
    gives_answer: bool
    claims: list[Claim] | None


class Outcome(BaseModel):
    """What one method did with one item, and what that cost.

    Attributes:
        retrieved: The passages that an app found for itself.
    """

    text: str = ""
    abstained: bool = False
    p_idk: float | None = None
    error: str | None = None
    prompts: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    retrieved: list[str] = []
    grade: Grade | None = None


class Record(Outcome):
    """An outcome in its place.

    Attributes:
        key: A hash of everything that could change the outcome.
        index: The item's position in the seeded order.
        is_reused: Whether an earlier run made it.
    """

    key: str
    model: str
    method: str
    index: int
    item: Example
    is_reused: bool = False

    @property
    def context(self) -> list[str]:
        return self.retrieved or self.item.context

    def slim(self) -> Self:
        """Without the long texts that no figure needs."""
        grade = self.grade
        if grade and grade.claims:
            marked = [Claim(text="", supported=False)] * self.has_unsupported
            grade = grade.model_copy(update={"claims": marked})
        item = self.item.model_copy(update={"context": [], "history": []})
        emptied = {"prompts": [""] * len(self.prompts), "retrieved": []}
        return self.model_copy(update={**emptied, "item": item, "grade": grade})

    @property
    def has_unsupported(self) -> bool:
        return any(each.supported is False for each in (self.grade and self.grade.claims) or [])


class Log(BaseModel):
    settings: Settings
    records: list[Record]

    @classmethod
    def read(cls, path: Path, keep: Callable[[Record], Record | None] = lambda each: each) -> Self:
        """Open a log. The last record of an item stands, since a failed one may be retried."""
        latest = {}
        try:
            with path.open("rb") as file:
                settings = _settings(file)
                for _, record in _records(file):
                    latest[record.model, record.method, record.index] = keep(record)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            raise UsageError(f"{path} is not a run log that this release reads: {error}") from error
        return cls(settings=settings, records=[*filter(None, latest.values())])


class Finished:
    """The successful outcomes in the logs of a folder. Only their places are held in memory."""

    def __init__(self, folder: Path) -> None:
        self._places: dict[str, tuple[Path, int]] = {}
        for path in sorted(folder.glob("*.jsonl"), key=lambda each: each.stat().st_mtime_ns):
            # Some other file has nothing to reuse.
            with suppress(OSError, ValueError), path.open("rb") as file:
                _settings(file)
                for offset, record in _records(file):
                    if record.error is None or record.text:  # only its grading may have failed
                        self._places[record.key] = path, offset

    def get(self, key: str) -> Outcome | None:
        if key not in self._places:
            return None
        path, offset = self._places[key]
        # Another process may have rewritten that log since.
        with suppress(OSError, ValueError), path.open("rb") as file:
            file.seek(offset)
            if (record := Record.model_validate_json(file.readline())).key == key:
                fields = {name: getattr(record, name) for name in Outcome.model_fields}
                return Outcome.model_validate(fields | {"error": None})
        return None


class LogWriter:
    """Appends to a log. Earlier records stay until the run is through, so a kill loses none."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path
        self._header = f"{settings.model_dump_json()}\n".encode()

    def __enter__(self) -> Self:
        end = 0
        if self._path.exists():
            with self._path.open("rb") as file:
                end = sum(len(line) for line in file if line.endswith(b"\n"))
        self._file = self._path.open("ab")
        self._file.truncate(end)
        self._start = end + self._file.write(b"" if end else self._header)
        return self

    def add(self, record: Record) -> None:
        self._file.write(f"{record.model_dump_json()}\n".encode())
        self._file.flush()

    def __exit__(self, error: object, *_: object) -> None:
        self._file.close()
        if error is None and self._start > len(self._header):
            draft = self._path.with_suffix(".part")
            with self._path.open("rb") as old, draft.open("wb") as new:
                old.seek(self._start)
                new.write(self._header)
                shutil.copyfileobj(old, new)
            draft.replace(self._path)


def _settings(file: IO[bytes]) -> Settings:
    return _parse(Settings, file.readline(_LONGEST_HEADER), 1)


def _records(file: IO[bytes]) -> Iterator[tuple[int, Record]]:
    """Yield each record with its offset."""
    for number, line in enumerate(file, 2):
        try:
            yield file.tell() - len(line), _parse(Record, line, number)
        except ValueError:
            # A kill or a full disk can leave the last line unfinished.
            if line.strip() and line.endswith(b"\n"):
                raise


def _parse[M: BaseModel](model: type[M], line: bytes, number: int) -> M:
    try:
        return model.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(map(str, [f"line {number}", *first["loc"]]))
        raise ValueError(f"{place}: {first['msg']}") from error
