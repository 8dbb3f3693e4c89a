"""A server's check of a reply: what it is shown, and how its verdicts are read."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from langchain_core.utils.json import parse_json_markdown

from faithchain.core.errors import ModelReplyError
from faithchain.core.question import Passage, Question
from faithchain.models.protocols import SURE, Support, Verdict, Window
from faithchain.prompts import support
from faithchain.text.sources import Sources
from faithchain.text.words import normalize

_TOKENS_PER_VERDICT = 32
_TOKENS_PER_NUMBER = 5
_VERDICT_START = re.compile(r'"verdict"\s*:\s*"')
_MEANINGS: dict[str, Verdict] = {
    "supported answers": "supported",
    "supported aside": "supported",
    "unsupported contradicted": "contradicted",
    "unsupported unsaid": "unsaid",
    "no fact declines": "declines",
    "no fact other": "no fact",
}


def sentences_per_call(window: Window) -> int:
    """All of them, unless the verdicts would outgrow a small window."""
    return max(window.size // 8 // _TOKENS_PER_VERDICT, 1)


def sources_to_show(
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


def read_verdicts(
    name: str, text: str, message: Any, shown: Sequence[Passage], count: int
) -> list[Support]:
    try:
        entries = parse_json_markdown(text if "```" in text else text[text.index("{") :])
        sureness = dict(zip(entries, _sureness(message), strict=False))
        numbers = map(str, range(1, count + 1))
        return [_support(entries[each], shown, sureness.get(each, 1)) for each in numbers]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelReplyError(
            f"{name} was asked to check {count} sentences, and replied {text!r:.200}. Raise its "
            'limit on output tokens, or use judge="local".'
        ) from error


def _support(entry: Any, shown: Sequence[Passage], sureness: float) -> Support:
    wording = normalize(entry["verdict"])
    verdict = _MEANINGS[wording]
    if verdict != "supported":
        return Support(verdict, is_sure=sureness >= SURE)
    numbers = sorted({*map(int, entry["sources"])})
    if not (cited := [shown[number - 1] for number in numbers if 0 < number <= len(shown)]):
        return Support("unsaid")
    return Support(verdict, answers=wording.endswith("answers"), sources=cited)


def _sureness(message: Any) -> list[float]:
    """The probability of each verdict's first token, where the server gave any."""
    logprobs = getattr(message, "response_metadata", {}).get("logprobs") or []
    tokens = (logprobs.get("content") or []) if isinstance(logprobs, dict) else logprobs
    ends = [*accumulate(len(each["token"]) for each in tokens)]
    starts = _VERDICT_START.finditer("".join(each["token"] for each in tokens))
    return [math.exp(tokens[bisect_right(ends, each.end())]["logprob"]) for each in starts]
