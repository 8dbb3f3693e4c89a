"""Everything that goes into one prompt, before it is worded for a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase
from typing import Literal

from langchain_core.messages import BaseMessage

from faithchain.core.errors import UsageError
from faithchain.core.question import Exchange
from faithchain.text.language import language_of
from faithchain.text.words import normalize

type Prompt = str | list[BaseMessage]
Style = Literal["base", "attributed", "instruction", "opinion", "opinion+instruction"]

# What the model is asked for: the answer, the rest of an answer that is begun for it, a verdict on
# whether the text answers, or the answer with leave to refuse.
Request = Literal["answer", "answer after a lead", "verdict", "answer or refuse"]

LETTERS = [*ascii_uppercase, *map("".join, product("ABC", ascii_uppercase))]

_BACKGROUND = "The conversation so far, which is not part of the text:"
_HISTORY_CHARACTERS = 600
_LABEL = r"(?=[ \t]*(?i:Q|A|Question|Answer|Choices|Options|Instruction|Verdict|Quote)\s?:)"
_TAG = (
    r"[|｜][^<>\s]{1,40}[|｜]|pad|unk|[be]os|extra_id_\d+|(?:start|end)_of_\w+|</?SYS>"
    r"|/?(?:s|think|tools?|tool_call|tool_response|documents)"
)
# Apart, each opens with one fixed character, which `re` finds many times faster.
_ESCAPES = [
    (re.compile(f"\n{_LABEL}"), "\n> "),
    (re.compile(f"\r{_LABEL}"), "\r> "),
    (re.compile(f"<(?=(?:{_TAG})>)"), "< "),
    (re.compile(r"\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_\w+|AVAILABLE_TOOLS)\])"), "[ "),
]


def prompt_text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n\n".join(message.text for message in prompt)


def as_text(text: str) -> str:
    """Keep a user's text from reading as our own framing or as a chat template's tokens."""
    for pattern, escaped in _ESCAPES:
        text = pattern.sub(escaped, text)
    return text


@dataclass(frozen=True, slots=True)
class Item:
    """A context with its question and options and, in a demonstration, the answer."""

    context: str
    question: str
    options: Sequence[str] = ()
    answer: str = ""

    def menu(self, *, lettered: bool) -> str:
        options = [as_text(" ".join(option.split())) for option in self.options]
        if not lettered:
            return "Choices: " + "; ".join(options)
        lines = [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
        return "\n".join(["Choices:", *lines, "Reply with the letter only."])

    def reply(self, *, lettered: bool) -> str:
        if lettered and self.answer in self.options:
            return LETTERS[self.options.index(self.answer)]
        return as_text(self.answer)


@dataclass(frozen=True, slots=True)
class PromptInput:
    """The turn to answer, its demonstrations, and the template's settings.

    Attributes:
        is_social: Whether the judge found a greeting or the like, which needs no context.
        may_be_social: Whether the writer itself is to tell that, as it answers.
        is_second_try: Whether the first answer was withheld, and the context is now only the
            sentences that bear on it.
    """

    item: Item
    demonstrations: Sequence[Item]
    history: Sequence[Exchange]
    style: Style
    narrator: str
    instruction: str | None
    refusal: str
    system: str | None
    literal: bool
    is_social: bool = False
    may_be_social: bool = False
    is_second_try: bool = False

    @property
    def has_narrator(self) -> bool:
        return self.style.startswith("opinion")

    @property
    def has_instruction(self) -> bool:
        return self.style.endswith("instruction")

    @property
    def can_hide_narrator(self) -> bool:
        """Only in English can he be taken out of a reply without a trace."""
        return self.has_narrator and not self.is_social and language_of(self.item.question) == "en"

    @property
    def asks_narrator(self) -> bool:
        """Whether the question names him. "Thanks according to Bob?" would be no thanks."""
        return not self.may_be_social and self.can_hide_narrator

    def asked(self, item: Item) -> str:
        """The question, put to the narrator.

        Asked for his opinion, a small model recites the context: a good reply only once that is
        down to a sentence or two.
        """
        if not self.asks_narrator:
            return as_text(item.question)
        name = self.narrator
        source = f"in {name}'s opinion" if self.is_second_try else f"according to {name}"
        return punctuate(item.question, source)

    def framed(self, item: Item) -> str:
        context = as_text(item.context)
        return as_speech(self.narrator, context) if self.has_narrator else context


def as_speech(narrator: str, context: str) -> str:
    return f'{narrator} said, "{context}"'


def background(history: Sequence[Exchange]) -> list[str]:
    """A paragraph with the conversation so far, if there is any."""
    lines = [
        f"{speaker}: {as_text(shortened(' '.join(said.split())))}"
        for each in history
        for speaker, said in [("User", each.question), ("Assistant", each.reply)]
        if said
    ]
    return ["\n".join([_BACKGROUND, *lines])] if lines else []


def shortened(message: str) -> str:
    """An earlier message's start, which has its subject, and its end, which may have an offer."""
    half = _HISTORY_CHARACTERS // 2
    return (
        message if len(message) <= _HISTORY_CHARACTERS else f"{message[:half]} … {message[-half:]}"
    )


def with_refusal(choices: Sequence[str], refusal: str) -> list[str]:
    """The options to offer: the choices, and the refusal once, at the end."""
    if not choices:
        return []
    if not (answers := [each for each in choices if normalize(each) != normalize(refusal)]):
        raise UsageError("'choices' needs an option besides the refusal, which is added for you.")
    return [*answers, refusal]


def punctuate(question: str, suffix: str = "") -> str:
    """End a question with `suffix` and a question mark, unless it has an ending of its own."""
    text = as_text(question.strip())
    stem = text.rstrip("? ")
    in_english = stem[:1].isascii() and stem[-1:].isascii()
    if in_english and not stem.endswith((".", "!", ":")):
        return f"{stem} {suffix}?" if suffix else f"{stem}?"
    return f"{text} ({suffix})" if suffix else text
