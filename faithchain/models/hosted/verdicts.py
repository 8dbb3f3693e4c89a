"""Find the verdict or the option in a server's reply, and the probability that each one had."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from faithchain.prompts import chat
from faithchain.prompts.input import LETTERS
from faithchain.prompts.phrases import is_refusal
from faithchain.text.words import mentions, normalize

_VERDICT = re.compile(r"\W*(?:(?:verdict|answer)\W+)?(yes|chat|no)\b", re.IGNORECASE)
_OPENING = re.compile(
    r"[\s*_#\[]*(?P<label>found|chat|missing)[*_\]]*(?::[*_]*\s*|\.?[*_]*\s*(?:\n\s*|\Z))",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"\W*(?i:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?\W+)*"
    r'([A-Z]{1,2})(?:[.):*\n"]|$)'
)
_NEGATION = re.compile(r"\b(?:not|no|t|never|neither|cannot|unable)\b")
_DECORATION = " \n\t\"'`*_#.,:()[]▁Ġ"
_ANCHOR_CHARACTERS = 24
_ROUNDING = 1e-3  # a certain token can come out just above 0
_NOT_AMONG_THE_TOP = -9999


class Pick(NamedTuple):
    """A label's index, and the span of the reply that gives it. No span where words give it."""

    choice: int
    start: int | None = None
    end: int = 0


def read_verdict(reply: str, refusal: str) -> Pick | None:
    if match := _VERDICT.match(reply):
        return Pick(chat.VERDICTS.index(match[1].capitalize()), match.start(1))
    return Pick(len(chat.VERDICTS) - 1) if is_refusal(reply, refusal) else None


def read_opening(reply: str) -> Pick | None:
    """Find the verdict at the head of an answer."""
    if not (match := _OPENING.match(reply)):
        return None
    return Pick(chat.OPENINGS.index(match["label"].capitalize()), match.start("label"), match.end())


def read_option(reply: str, options: Sequence[str]) -> Pick | None:
    """Find the one option that a reply names, by its letter or its words."""
    letters = LETTERS[: len(options)]
    if (match := _LETTER.match(reply)) and match[1] in letters:
        return Pick(letters.index(match[1]), match.start(1))
    if reply in options:
        return Pick(options.index(reply))
    if is_refusal(reply) and is_refusal(options[-1]):
        return Pick(len(options) - 1)
    named = [option for option in options if mentions(reply, option)]
    # "New York City" also mentions the option "New York".
    longest = max(named, key=len, default=None)
    if longest is None or not all(mentions(longest, option) for option in named):
        return None
    denied = _NEGATION.search(normalize(reply).replace(normalize(longest), ""))
    return None if denied else Pick(options.index(longest))


def token_at(tokens: Sequence[Any], reply: str, offset: int) -> Any:
    """The token that holds a character of the reply. Tokens of reasoning may come before it."""
    spelled = "".join(each["token"] for each in tokens)
    start = spelled.rindex(re.split("[^ -~]", reply[offset:])[0][:_ANCHOR_CHARACTERS])
    return tokens[bisect_right([*accumulate(len(each["token"]) for each in tokens)], start)]


def label_weights(
    tokens: Sequence[Any], reply: str, offset: int, labels: Sequence[str]
) -> list[float] | None:
    """Add up the probability of every spelling of each label: `A`, ` A`, `A.`, `(A`.

    Return `None` if the server gave no real log-probabilities.
    """
    weights = [0.0] * len(labels)
    try:
        rivals = token_at(tokens, reply, offset)["top_logprobs"]
        for rival in rivals:
            if not rival["logprob"] <= _ROUNDING:
                return None
            if (index := _label_of(rival["token"].strip(_DECORATION), labels)) is not None:
                weights[index] += math.exp(rival["logprob"])
    except LookupError, TypeError, ValueError:
        return None
    is_graded = any(_NOT_AMONG_THE_TOP < each["logprob"] != 0 for each in rivals)
    return weights if is_graded and any(weights) else None


def _label_of(word: str, labels: Sequence[str]) -> int | None:
    """A token may be a label's start, as "Miss". "yes" is "Yes", but "a" is not option A."""
    if word in labels:
        return labels.index(word)
    begun = (n for n, label in enumerate(labels) if label.startswith(word.capitalize()))
    return next(begun, None) if len(word) > 1 else None
