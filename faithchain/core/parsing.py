"""A chain's input, checked and put into one shape."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages

from faithchain.core.answer import Answer
from faithchain.core.errors import UsageError
from faithchain.core.question import Exchange, Passage, Question

MAX_CONTEXT_CHARACTERS = 20_000_000
MAX_QUESTION_CHARACTERS = 20_000
MAX_ANSWER_CHARACTERS = 200_000
MAX_CHOICES = 100
MAX_CHOICE_CHARACTERS = 2_000

_EXCHANGES = 3
_SPEAKER = re.compile(r"^(Human|User|AI|Assistant): *", re.MULTILINE)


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
    return Question(
        text=text.strip(),
        passages=_read_context(values["context"]),
        choices=_read_choices(values.get("choices")),
        history=read_history(values.get("chat_history"))[-_EXCHANGES:],
        variables=values,
    )


def parse_written_answer(values: Any) -> tuple[str, Question]:
    """Return an answer that is to be checked, and its question, whose text may be empty."""
    answer = values.get("answer") if isinstance(values, Mapping) else None
    if isinstance(answer, BaseMessage | Answer):
        answer = answer.text
    if not isinstance(answer, str):
        raise UsageError(f"Give a dict with 'answer' as text, and 'context'. Got {values!r:.200}.")
    _check_size("answer", len(answer), MAX_ANSWER_CHARACTERS, "Check it in parts.")
    asked = values.get("question") or values.get("input")
    question = parse_question({**values, "question": asked or "?"})
    return str(answer), question if asked else replace(question, text="")


def _read_context(context: Any) -> list[Passage]:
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


def read_history(history: Any) -> list[Exchange]:
    if isinstance(history, str):  # as `ConversationBufferMemory` writes it
        _, *parts = _SPEAKER.split(history)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        history = [(speaker.lower(), text.strip()) for speaker, text in pairs]
    exchanges: list[Exchange] = []
    for message in (message for entry in history or [] for message in _as_messages(entry)):
        text = message.text[:MAX_QUESTION_CHARACTERS]
        if isinstance(message, HumanMessage):
            exchanges.append(Exchange(text))
        elif isinstance(message, AIMessage) and text and exchanges:
            exchanges[-1] = Exchange(exchanges[-1].question, text)
    return exchanges


def _as_messages(entry: Any) -> list[BaseMessage]:
    try:
        return convert_to_messages([entry])
    except (ValueError, NotImplementedError) as error:
        # Older apps keep (question, answer) pairs.
        if isinstance(entry, tuple | list) and len(entry) == 2:
            return [HumanMessage(str(entry[0])), AIMessage(str(entry[1]))]
        raise UsageError(f"'chat_history' must hold messages. Got {entry!r:.200}.") from error


def _check_size(what: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise UsageError(f"The {what} has {size:,} characters; the limit is {limit:,}. {fix}")
