"""The numbers that tell whether a context answers a question. None needs a draft answer."""

import math
import re
from dataclasses import replace
from typing import TypeAlias

from langchain_core.runnables import RunnableConfig

from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.judging.narrowing import by_shared_words, parts_to_read
from faithchain.models.protocols import AnswerabilityScorer, Reranker
from faithchain.prompts.input import Item, PromptInput
from faithchain.text.chunks import into_chunks
from faithchain.text.words import share_found, terms

Signals: TypeAlias = dict[str, float]

OPINIONS = {"second_opinion", "large_opinion"}
# A model's log-odds that the context does not answer. The others rise when it does.
DOUBTS = {"verdict", "option", *OPINIONS}
SIGNALS = DOUBTS | {"coverage", "support", "relevance"}

_RERANKED_CHUNKS = 8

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


def relevance(reranker: Reranker, question: Question) -> float:
    """The reranker's score for the best chunk."""
    likeliest = by_shared_words(question, into_chunks(question.passages))[:_RERANKED_CHUNKS]
    texts = [question.lay_out([chunk]) for chunk in likeliest]
    return max(reranker.rerank(question.query, texts))


def second_opinion(
    checker: AnswerabilityScorer, question: Question, inputs: PromptInput, config: RunnableConfig
) -> Steps[float]:
    """Another model's verdict, in its own wording, on the parts that it would read."""
    plain = replace(inputs, demonstrations=(), instruction=None, system=None)
    doubts: list[float] = []
    budget = checker.window.focus or checker.window.size
    for part in (yield from parts_to_read(question, checker, budget)):
        item = Item(question.lay_out(part), question.text)
        verdict = yield from checker.score_answerability(replace(plain, item=item), config)
        assert verdict.probabilities
        doubts.append(verdict.probabilities[-1])
        if verdict.probabilities[-1] <= 0.5:
            break
    return logit(min(doubts))
