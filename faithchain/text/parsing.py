"""A chain's input, checked and put into one shape."""

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, convert_to_messages

from faithchain.core.errors import UsageError
from faithchain.core.question import Passage, Question
from faithchain.text.words import terms

MAX_CONTEXT_CHARACTERS = 20_000_000
MAX_QUESTION_CHARACTERS = 20_000
MAX_CHOICES = 100
MAX_CHOICE_CHARACTERS = 2_000

_EARLIER_QUESTIONS = 3
_REFERS_BACK = re.compile(
    r"^\W*(and|but|also|what about|how about)\b"
    r"|\b(he|she|it|they|him|her|them|his|its|their|that one|those)\b",
    re.IGNORECASE,
)


def parse_question(values: Any) -> Question:
    if not isinstance(values, Mapping):
        raise UsageError(
            f"Expected a dict with 'question' and 'context', not {type(values).__name__}."
        )
    text = values.get("question", values.get("input"))
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"Give the question as text under 'question' or 'input'. Got {text!r}.")
    _check_size("question", len(text), MAX_QUESTION_CHARACTERS, "Move the text into 'context'.")
    if values.get("context") is None:
        raise UsageError("Give 'context': a string, or a list of strings or Documents.")
    earlier = _read_earlier(text, values.get("chat_history"))
    follows_up = earlier and (_REFERS_BACK.search(text) or not terms(text))
    return Question(
        text=text.strip(),
        passages=_read_passages(values["context"]),
        choices=_read_choices(values.get("choices")),
        earlier=earlier,
        subject=earlier[-1] if follows_up else "",
        variables=values,
    )


def _read_passages(context: Any) -> list[Passage]:
    passages = []
    for index, item in enumerate(context if isinstance(context, list | tuple) else [context]):
        if isinstance(item, str):
            passages.append(Passage(item, index, {}))
        elif isinstance(item, Document):
            passages.append(Passage(item.page_content, index, item.metadata))
        else:
            raise UsageError(
                f"'context' holds a {type(item).__name__}. "
                "Give a string, or a list of strings or Documents."
            )
    size = sum(len(passage.text) for passage in passages)
    _check_size("context", size, MAX_CONTEXT_CHARACTERS, "Put a retriever in front of the chain.")
    return [passage for passage in passages if passage.text.strip()]


def _read_choices(choices: Any) -> list[str]:
    if choices is None:
        return []
    if not isinstance(choices, list | tuple) or not all(
        isinstance(choice, str) and choice.strip() for choice in choices
    ):
        raise UsageError(f"'choices' must be a list of non-empty strings. Got {choices!r:.200}.")
    if len(choices) > MAX_CHOICES:
        raise UsageError(f"Got {len(choices):,} choices. Give at most {MAX_CHOICES}.")
    for choice in choices:
        _check_size("choice", len(choice), MAX_CHOICE_CHARACTERS, "Shorten it.")
    return list(dict.fromkeys(choices))


def _read_earlier(question: str, history: Any) -> list[str]:
    # A question that stands alone is judged alone, so that a change of subject costs nothing.
    if not history or (
        question.isascii() and len(terms(question)) > 2 and not _REFERS_BACK.search(question)
    ):
        return []
    if isinstance(history, str):
        asked = re.findall(r"^(?:Human|User): *(.+)", history, re.MULTILINE)
    else:
        asked = [text for turn in history if (text := _user_text(turn))]
    return asked[-_EARLIER_QUESTIONS:]


def _user_text(turn: Any) -> str | None:
    try:
        (message,) = convert_to_messages([turn])
    except (ValueError, NotImplementedError) as error:
        if (
            isinstance(turn, tuple | list) and len(turn) == 2
        ):  # (question, answer), as older apps keep it
            return str(turn[0])
        raise UsageError(f"'chat_history' must hold messages. Got {turn!r:.200}.") from error
    return message.text if isinstance(message, HumanMessage) else None


def _check_size(what: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise UsageError(f"The {what} has {size:,} characters; the limit is {limit:,}. {fix}")
