"""A chain's input, checked and put into one shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Passage:
    """A document, or the stretch of one that starts at `offset`.

    If that is inside a table, `header` has the table's top, which the text alone would lack.
    """

    text: str
    document: int
    metadata: dict[str, Any]
    offset: int = 0
    header: str = ""

    @property
    def readable(self) -> str:
        return f"{self.header}\n{self.text}" if self.header else self.text


def join_passages(passages: Sequence[Passage]) -> str:
    return "\n\n".join(passage.readable for passage in passages)


@dataclass(frozen=True, slots=True)
class Question:
    """A question with its context.

    Attributes:
        earlier: The user's previous questions. The answers to them are no evidence, so they
            are not here.
        variables: The whole input, for an app's own prompt.
        lay_out: Writes passages as the text that the model reads.
    """

    text: str
    passages: Sequence[Passage]
    choices: Sequence[str] = ()
    earlier: Sequence[str] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    lay_out: Callable[[Sequence[Passage]], str] = join_passages
    subject: str = ""

    @property
    def query(self) -> str:
        """What to look for in the passages: a follow-up borrows its subject from before."""
        return f"{self.subject} {self.text}".lstrip()
