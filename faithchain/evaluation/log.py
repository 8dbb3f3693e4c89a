"""A run's log: one JSON line of settings, then one for each finished item."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from faithchain.core.errors import UsageError
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.task import Kind, Split

M = TypeVar("M", bound=BaseModel)

CLOSED_BOOK = "closed-book"
_LONGEST_HEADER = 1_000_000  # so that some other large file is refused unread


class Settings(BaseModel):
    version: Literal[1] = 1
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


class Outcome(BaseModel):
    """What one method did with one item, and what that cost."""

    text: str = ""
    abstained: bool = False
    p_idk: float | None = None
    error: str | None = None
    prompts: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0


class Record(Outcome):
    """An outcome in its place.

    Attributes:
        key: A hash of everything that could change the outcome.
        index: The item's position in the seeded order.
    """

    key: str
    model: str
    method: str
    index: int
    item: Example


class Log(BaseModel):
    settings: Settings
    records: list[Record]

    @classmethod
    def read(cls, path: Path) -> "Log":
        """Open a log. The last record of an item stands, since a failed one may be retried."""
        try:
            with path.open("rb") as file:
                settings, records = _settings(file), list(_records(file))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            raise UsageError(f"{path} is not a run log that this release reads: {error}") from error
        latest = {(record.model, record.method, record.index): record for record in records}
        return cls(settings=settings, records=list(latest.values()))

    def lines(self) -> str:
        return "".join(each.model_dump_json() + "\n" for each in [self.settings, *self.records])


def finished_outcomes(folder: Path) -> Iterator[tuple[str, Outcome]]:
    """Yield, with its key, every successful outcome in the logs of a folder."""
    for path in sorted(folder.glob("*.jsonl")):
        # Some other file has nothing to reuse.
        with suppress(OSError, ValueError), path.open("rb") as file:
            _settings(file)
            for record in _records(file):
                if record.error is None:
                    fields = {name: getattr(record, name) for name in Outcome.model_fields}
                    yield record.key, Outcome(**fields)


def _settings(file: IO[bytes]) -> Settings:
    return _parse(Settings, file.readline(_LONGEST_HEADER), 1)


def _records(file: IO[bytes]) -> Iterator[Record]:
    for number, line in enumerate(file, 2):
        try:
            yield _parse(Record, line, number)
        except ValueError:
            # A kill or a full disk can leave the last line unfinished.
            if line.strip() and line.endswith(b"\n"):
                raise


def _parse(model: type[M], line: bytes, number: int) -> M:
    try:
        return model.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(map(str, [f"line {number}", *first["loc"]]))
        raise ValueError(f"{place}: {first['msg']}") from error
