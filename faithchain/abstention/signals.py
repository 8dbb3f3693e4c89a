"""The numbers that tell whether a context answers a question. None needs a draft answer."""

import math
import re
from typing import TypeAlias

from faithchain.question import Question
from faithchain.words import share_found, terms

Signals: TypeAlias = dict[str, float]

# The model's own log-odds that it cannot answer. Every other signal rises when it can.
DOUBTS = {"verdict", "option"}

# Choices that a text supports without holding their words.
_IS_A_JUDGEMENT = re.compile(r"\W*(?:yes|no|true|false|(?:all|none) of the above)\W*$", re.I)


def logit(probability: float) -> float:
    # A server's top tokens say nothing about odds longer than these.
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))


def word_signals(question: Question, context: str, choice: str | None) -> Signals:
    """How many of the question's words, and of the chosen option's, the context holds."""
    asked, found = terms(question.query), terms(context)
    signals = {"coverage": share_found(asked, found)}
    if choice is not None:
        # Only the words that set the choice apart from the question and from the other choices.
        common = set.intersection(*map(terms, question.choices)) | asked
        wanted = set() if _IS_A_JUDGEMENT.match(choice) else terms(choice) - common or terms(choice)
        signals["support"] = share_found(wanted, found)
    return signals
