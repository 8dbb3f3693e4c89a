"""What a dataset gives the engine."""

import hashlib
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from faithchain.demonstrations.examples import Example

# conflict: the context contradicts memory. control: the same items, unchanged.
# own: a user's questions, whose replies a model grades.
Kind = Literal["conflict", "control", "relation", "abstention", "own"]
Split = Literal["dev", "test"]

NO_RELATION = "no relation"


@dataclass(frozen=True)
class Task:
    """Items to score, in a seeded order, and pools of demonstrations that share none of them.

    Attributes:
        retrieve: Gives an item its context when its turn comes, so that not all are held at once.
    """

    kind: Kind
    items: Sequence[Example]
    pools: Mapping[str, Callable[[], Sequence[Example]]] = field(default_factory=dict)
    instruction: str | None = None
    retrieve: Callable[[Example], Example] = lambda item: item


def split_of(title: str) -> Split:
    """A third of the articles are dev, whichever dataset they turn up in."""
    return "dev" if int(hashlib.sha256(title.encode()).hexdigest(), 16) % 3 == 0 else "test"


def shuffled[T](items: Sequence[T], seed: int) -> list[T]:
    return random.Random(seed).sample(items, len(items))
