"""A server's check of a reply: what it is shown, and how its verdicts are read."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.json import parse_json_markdown

from faithchain.core.errors import ModelReplyError
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.models.hosted import replies
from faithchain.models.hosted.connection import Call, Connection
from faithchain.models.protocols import SURE, Support, Verdict, Window
from faithchain.prompts import support
from faithchain.text.sources import Sources
from faithchain.text.words import normalize, terms

# Marks a prompt that a later call will open with.
CACHED: dict[str, Any] = {"cache_control": {"type": "ephemeral"}}

_TOKENS_PER_VERDICT = 32
_TOKENS_PER_NUMBER = 5
_POINTERS_PER_SENTENCE = 4
_VERDICT_START = re.compile(r'"verdict"\s*:\s*"')
_MEANINGS: dict[str, Verdict] = {
    "supported answers": "supported",
    "supported aside": "supported",
    "unsupported contradicted": "contradicted",
    "unsupported unsaid": "unsaid",
    "no fact declines": "declines",
    "no fact other": "no fact",
}


@dataclass(frozen=True)
class ServerCheck:
    """Checks sentences in one call, unless their verdicts would outgrow a small window.

    Attributes:
        earlier: The call in which the server read the context. The check goes on from it, so that
            the server's cache serves the context.
    """

    connection: Connection
    window: Window
    earlier: Sequence[BaseMessage] = ()

    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        found = []
        size = max(self.window.size // 8 // _TOKENS_PER_VERDICT, 1)
        for start in range(0, len(sentences), size):
            batch = sentences[start : start + size]
            shown = _likely_sources(question, sources, batch)
            prompt, wishes = [*self.earlier, support.follow_up(shown, before, batch)], CACHED
            if not self.earlier or self.window.room_beside(prompt) < 0:
                shown = _sources_that_fit(self.window, question, sources, before, batch)
                prompt, wishes = support.render(question, shown, before, batch), {}
            held = {"logprobs": True, "response_format": support.schema(len(batch), len(shown))}
            call = yield from self.connection.ask(prompt, config, held | wishes)
            found += _read_verdicts(call, shown, len(batch))
            before = batch[-1]
        return found


def _likely_sources(
    question: Question, sources: Sources, sentences: Sequence[str]
) -> list[Passage]:
    """What each sentence might cite. One in other words or another language might cite any."""
    picked: set[int] = set()
    for sentence in sentences:
        words = terms(sentence)
        is_near = len(words & sources.words) * 2 > len(words)
        ranked = sources.ranked(sentence, question.queries[-1])
        picked.update(ranked[: _POINTERS_PER_SENTENCE if is_near else None])
    return [sources.sentences[index] for index in sorted(picked)]


def _sources_that_fit(
    window: Window, question: Question, sources: Sources, before: str, sentences: Sequence[str]
) -> list[Passage]:
    """All the context if it fits. Otherwise the sentences take turns to pick their likeliest."""
    room = window.room_beside(support.render(question, [], before, sentences))
    if len(sources.folded) < room * 6:
        prompt = support.render(question, sources.sentences, before, sentences)
        if window.room_beside(prompt) >= 0:
            return list(sources.sentences)
    rankings = [sources.ranked(each, question.queries[-1]) for each in sentences]
    picked = []
    for index in dict.fromkeys(index for rank in zip(*rankings, strict=True) for index in rank):
        room -= window.count_tokens(sources.sentences[index].readable) + _TOKENS_PER_NUMBER
        if room < 0:
            break
        picked.append(index)
    if not picked:
        raise ModelReplyError(
            "The reply is too long to be checked in the judge's window. Give it a longer one."
        )
    return [sources.sentences[index] for index in sorted(picked)]


def _read_verdicts(call: Call, shown: Sequence[Passage], count: int) -> list[Support]:
    text = call.conclusion
    try:
        entries = parse_json_markdown(text if "```" in text else text[text.index("{") :])
        # Reasoning may have drafts of the verdicts, so they are counted from the end.
        sureness = dict(zip(reversed(entries), reversed(_sureness(call)), strict=False))
        numbers = map(str, range(1, count + 1))
        return [_support(entries[each], shown, sureness.get(each, 1)) for each in numbers]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelReplyError(
            f"{call.connection.name} was asked to check {count} sentences, and replied "
            f'{text!r:.200}. Raise its limit on output tokens, or use judge="local".'
        ) from error


def _support(entry: Any, shown: Sequence[Passage], sureness: float) -> Support:
    wording = normalize(entry["verdict"])
    verdict = _MEANINGS[wording]
    if sureness < 0.5:  # a guess, which neither vouches for a sentence nor drops it
        return Support("unsaid")
    numbers = sorted({*map(int, entry.get("sources") or [])})
    cited = [shown[number - 1] for number in numbers if 0 < number <= len(shown)]
    if verdict != "supported":
        return Support(verdict, is_sure=sureness >= SURE, sources=cited)
    if not cited:
        return Support("unsaid")
    return Support(verdict, answers=wording.endswith("answers"), sources=cited)


def _sureness(call: Call) -> list[float]:
    """The probability of each verdict's first token, where the server gave any."""
    tokens = replies.scored_tokens(call.chunks)
    ends = [*accumulate(len(each["token"]) for each in tokens)]
    starts = _VERDICT_START.finditer("".join(each["token"] for each in tokens))
    return [math.exp(tokens[bisect_right(ends, each.end())]["logprob"]) for each in starts]
