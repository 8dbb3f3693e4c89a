"""A question, its context and its conversation."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from faithchain.core.answer import Evidence


@dataclass(frozen=True, slots=True)
class Passage:
    """A document, or the stretch of one that starts at `offset`.

    `header` has what stands above the stretch and is needed to read it, such as a table's top.
    """

    text: str
    document: int
    metadata: dict[str, Any]
    offset: int = 0
    header: str = ""

    @property
    def readable(self) -> str:
        return f"{self.header}\n{self.text}" if self.header else self.text

    def as_evidence(self) -> Evidence:
        return Evidence(
            quote=self.text,
            start=self.offset,
            end=self.offset + len(self.text),
            document=self.document,
            metadata=deepcopy(self.metadata),
        )


def join_passages(passages: Sequence[Passage]) -> str:
    return "\n\n".join(passage.readable for passage in passages)


@dataclass(frozen=True, slots=True)
class Exchange:
    """What the user said earlier, and what the assistant replied."""

    question: str
    reply: str = ""


@dataclass(frozen=True, slots=True)
class Question:
    """A question with its context.

    Attributes:
        history: The last exchanges before the question. They explain it, and are never evidence.
        variables: The whole input, for an app's own prompt.
        surroundings: The app's own words that the writer will see, such as its system prompt.
        lay_out: Writes passages as the text that the model reads.
    """

    text: str
    passages: Sequence[Passage]
    choices: Sequence[str] = ()
    history: Sequence[Exchange] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    surroundings: str = ""
    lay_out: Callable[[Sequence[Passage]], str] = join_passages

    @property
    def queries(self) -> list[str]:
        """What to search the passages for: the question alone, and as a follow-up.

        Only a model could tell which of the two it is, so a search tries both.
        """
        if not self.history:
            return [self.text]
        earlier = " ".join(exchange.question for exchange in self.history[-2:])
        return [self.text, f"{earlier} {self.text}"]
