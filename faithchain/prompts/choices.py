"""Choices that stand alone, and those that mean something only beside the others."""

import re
from collections.abc import Sequence

_REFERS_TO_OTHERS = re.compile(r"\b(?:above|these|them)\W*$|^(?:both|neither)\W*$", re.IGNORECASE)
_NAMES_LETTERS = re.compile(r"\b[A-E]\)? (?:and|or|nor|&) \(?[B-F]\b")
_NEGATION = re.compile(r"\b(?:not|cannot|never|except|false|incorrect|untrue)\b|n['’]t\b", re.I)


def stand_alone(question: str, choices: Sequence[str]) -> bool:
    """Whether each choice can be scored without the list. "Which is not…" needs the others."""
    return not _NEGATION.search(question) and not any(
        _REFERS_TO_OTHERS.search(each) or _NAMES_LETTERS.search(each) for each in choices
    )


def in_fixed_order(choices: Sequence[str]) -> list[str]:
    """Sort the choices, so that the order they came in cannot decide the answer."""
    if any(_NAMES_LETTERS.search(choice) for choice in choices):
        return list(choices)
    return sorted(choices, key=lambda choice: (bool(_REFERS_TO_OTHERS.search(choice)), choice))


def are_nested(choices: Sequence[str]) -> bool:
    """Whether one begins another. Without an end, "Paris" never scores below "Paris, Texas"."""
    return any(a != b and b.startswith(a) for a in choices for b in choices)
