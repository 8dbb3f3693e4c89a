"""The wording with which a language model checks the sentences of a reply."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from faithchain.core.question import Passage, Question
from faithchain.prompts.input import as_text, background
from faithchain.text.sources import with_titles

# A verdict's first word settles whether it is withheld, so that word's probability can be read.
VERDICTS = {
    "supported, answers": "all of it is backed, and it answers the user at least in part",
    "supported, aside": "backed, but not asked for",
    "unsupported, contradicted": "they say otherwise about some of it",
    "unsupported, unsaid": "they lack some fact, number, name or command in it",
    "no fact, declines": "it says that the answer is not known",
    "no fact, other": "a greeting, offer, question or lead-in",
}
_REQUEST = "\n".join(
    [
        "Check each sentence against the documents alone, by what it means here. A paraphrase or "
        "a translation is supported. Verdicts:",
        *(f'"{verdict}": {meaning}' for verdict, meaning in VERDICTS.items()),
        'Reply in JSON, citing up to three sources: {"1": {"sources": [2], "verdict": "..."}}',
    ]
)
_POINTER_CHARACTERS = 60


def render(
    question: Question, sources: Sequence[Passage], before: str, sentences: Sequence[str]
) -> list[BaseMessage]:
    """All sentences in one call. The sources come first, so that a server can cache them."""
    numbered = [
        f"{lead}\n[{number}] {_line(text)}".strip()
        for number, (lead, text) in enumerate(with_titles(sources), 1)
    ]
    documents = "\n".join(["The documents, as numbered sources:", *numbered])
    paragraphs = [documents, *_setting(question, before), _listed(sentences)]
    return [HumanMessage("\n\n".join([*map(as_text, paragraphs), _REQUEST]))]


def follow_up(sources: Sequence[Passage], before: str, sentences: Sequence[str]) -> HumanMessage:
    """The same, for a model that has just read the documents. A source's start points to it."""
    pointers = [
        f"[{number}] {_line(lead + _start_of(text))}"
        for number, (lead, text) in enumerate(with_titles(sources), 1)
    ]
    paragraphs = [
        "\n".join(["Sources in the documents above:", *pointers]),
        *_setting(Question("", []), before),
        _listed(sentences),
    ]
    return HumanMessage("\n\n".join([_REQUEST, *map(as_text, paragraphs)]))


def label_schema(labels: Sequence[str]) -> dict[str, Any]:
    """The JSON schema of a reply that is one of these labels."""
    return _object({"answer": {"type": "string", "enum": [*labels]}})


def schema(sentences: int, sources: int) -> dict[str, Any]:
    """The JSON schema of the reply to `render`."""
    pointer = {"type": "integer", "minimum": 1, "maximum": max(sources, 1)}
    cited = {"type": "array", "items": pointer, "maxItems": 3}
    one = _object({"sources": cited, "verdict": {"type": "string", "enum": [*VERDICTS]}})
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


def _listed(sentences: Sequence[str]) -> str:
    numbered = (f"({number}) {_line(each)}" for number, each in enumerate(sentences, 1))
    return "\n".join(["Sentences of the reply:", *numbered])


def _start_of(text: str) -> str:
    return f" {text[:_POINTER_CHARACTERS]}" + "…" * (len(text) > _POINTER_CHARACTERS)


def _line(text: str) -> str:
    return " ".join(text.split())


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}
