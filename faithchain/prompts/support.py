"""The wording with which a language model checks the sentences of a reply."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from faithchain.core.question import Passage, Question
from faithchain.prompts.input import as_text, background
from faithchain.text.sources import with_titles

# A verdict's first word settles whether it is withheld, so that word's probability can be read.
VERDICTS = {
    "supported, answers": "the sources back all of it, and it answers the user at least in part",
    "supported, aside": "the sources back all of it, but the user did not ask for it",
    "unsupported, contradicted": "the sources say otherwise about some part of it",
    "unsupported, unsaid": "some fact, number, name or command in it is not in the sources",
    "no fact, declines": "it says that the answer is not known, or not in the sources",
    "no fact, other": "a greeting, an offer, a question back or a lead-in",
}


def render(
    question: Question, sources: Sequence[Passage], before: str, sentences: Sequence[str]
) -> list[BaseMessage]:
    """All sentences in one call. The sources come first, so that a server can cache them."""
    numbered = [
        f"{lead}\n[{number}] {_line(text)}".strip()
        for number, (lead, text) in enumerate(with_titles(sources), 1)
    ]
    paragraphs = [
        "\n".join(["Sources:", *numbered]),
        *_setting(question, before),
        "\n".join(
            ["Sentences of the reply:", *(f"({n}) {_line(s)}" for n, s in enumerate(sentences, 1))]
        ),
    ]
    request = [
        "Check each sentence against the sources alone, not against what you remember. Judge it "
        "by what it means in this conversation. A paraphrase or a translation is supported.",
        *(f'- "{verdict}": {meaning}' for verdict, meaning in VERDICTS.items()),
        "Reply with JSON only. For each sentence, give the numbers of up to three sources that "
        'bear on it, and the verdict: {"1": {"sources": [2], "verdict": "..."}}',
    ]
    return [HumanMessage("\n\n".join([*map(as_text, paragraphs), "\n".join(request)]))]


def schema(sentences: int) -> dict[str, Any]:
    """The JSON schema of the reply to `render`."""
    sources = {"type": "array", "items": {"type": "integer"}, "maxItems": 3}
    one = _object({"sources": sources, "verdict": {"type": "string", "enum": [*VERDICTS]}})
    return _object({str(number): one for number in range(1, sentences + 1)})


def render_one(question: Question, sources: Sequence[Passage], before: str, sentence: str) -> str:
    """One sentence, for a model in process. Its options are `OPTIONS`."""
    text = " ".join(part for pair in with_titles(sources) for part in pair if part)
    paragraphs = [text, *_setting(question, before), f'The reply goes on: "{_line(sentence)}"']
    request = (
        "Does the text at the top support that? Reply Yes or No, or Neither if it states no fact."
    )
    return "\n\n".join([*map(as_text, paragraphs), request])


OPTIONS = ("Yes", "No", "Neither")


def _setting(question: Question, before: str) -> list[str]:
    asked = [f"The user says: {_line(question.text)}"] * bool(question.text)
    said = [f"The reply so far ends: {_line(before)}"] * bool(before)
    return [*background(question.history), *asked, *said]


def _line(text: str) -> str:
    return " ".join(text.split())


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}
