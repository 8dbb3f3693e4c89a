"""A run's log: one JSON line of settings, then one for each finished item."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from faithchain.errors import UsageError
from faithchain.evaluation.task import Kind, Split
from faithchain.examples import Example

CLOSED_BOOK = "closed-book"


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
            header, *lines = _whole_lines(path)
            settings = Settings.model_validate_json(header)
            records = [Record.model_validate_json(line) for line in lines]
        except (OSError, ValueError) as error:
            reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise UsageError(
                f"{path} is not a run log that this release reads: {reason}"
            ) from error
        latest = {(record.model, record.method, record.index): record for record in records}
        return cls(settings=settings, records=list(latest.values()))

    def lines(self) -> str:
        return "".join(each.model_dump_json() + "\n" for each in [self.settings, *self.records])


def finished_outcomes(folder: Path) -> Iterator[tuple[str, Outcome]]:
    """Yield, with its key, every successful outcome in the logs of a folder."""
    for path in sorted(folder.glob("*.jsonl")):
        for line in _whole_lines(path)[1:]:
            try:
                fields = json.loads(line)
                key, outcome = fields["key"], Outcome.model_validate(fields)
            except (ValueError, KeyError, TypeError):  # some other file: nothing to reuse
                break
            if outcome.error is None:
                yield key, outcome


def _whole_lines(path: Path) -> list[bytes]:
    # A kill or a full disk can leave the last line unfinished.
    return path.read_bytes().split(b"\n")[:-1]
