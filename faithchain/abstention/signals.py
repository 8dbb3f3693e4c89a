"""The numbers that tell whether a context answers a question. None needs a draft answer."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from faithchain.question import Passage, Question
from faithchain.words import sentence_spans, share_found, terms

Signals: TypeAlias = dict[str, float]


def logit(probability: float) -> float:
    # A server's top tokens say nothing about odds longer than these.
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))


def word_signals(question: Question, passages: Sequence[Passage], choice: str | None) -> Signals:
    """How many of the question's words, and of the chosen option's, the passages hold.

    `coverage` is over the whole context, and `nearby` within the best two adjacent sentences.
    """
    asked = terms(question.query)
    windows: list[set[str]] = []
    for passage in passages:
        sentences = [terms(passage.text[start:end]) for start, end in sentence_spans(passage.text)]
        windows += map(set.union, sentences, [*sentences[1:], set()])
    everything = terms(question.lay_out(passages))
    signals = {
        "coverage": share_found(asked, everything),
        "nearby": max(share_found(asked, window) for window in windows),
    }
    if choice is not None:
        # Only the words that set the choice apart from the question and from the other choices.
        common = set.intersection(*map(terms, question.choices)) | asked
        signals["support"] = share_found(terms(choice) - common or terms(choice), everything)
    return signals
