"""Question-and-answer examples, from a user's JSONL or CSV file or from dicts."""

import ast
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import cycle
from typing import Any

from langchain_core.documents import Document
from pydantic import BaseModel, ConfigDict

from faithchain.core.errors import UsageError
from faithchain.core.parsing import parse_question, read_history
from faithchain.prompts.phrases import REFUSAL
from faithchain.text.rows import Columns, as_texts, read_rows
from faithchain.text.words import mentions, normalize, share_found, terms

type Examples = str | os.PathLike[str] | Iterable[Mapping[str, Any] | Example]

# These cover the files that ragas, deepeval and LangSmith export. Beside a gold column, theirs have
# an app's old reply under "answer".
_COLUMNS = Columns(
    {
        "question": ["question", "questions|query|(?:user )?input"],
        "context": [
            "retriev(?:ed|al) contexts?",
            "context",
            "contexts|passages?",
            "reference contexts",
        ],
        "answer": [
            "(?:true|gold|expected|correct|reference) (?:answers?|outputs?)|answers? true",
            "ground truths?|reference",
            "answer",
            "answers|outputs? (?:output|result|text)",
        ],
        "choices": ["choices|options"],
        "yes_no": ["yes no(?: true)?"],
        "source": ["(?:document|source|file)(?: true| file)?"],
        "history": ["(?:chat )?history"],
    },
    required=("question",),
)


_NO_ANSWER = "there is no 'answer'. Leave it empty for an unanswerable question."


class Example(BaseModel):
    """A question with its context and its acceptable answers: none, if it is unanswerable.

    Attributes:
        source: The file that holds the answer, when the context is to be retrieved.
        original: In a counterfactual, the answers that were true before the change.
        history: The conversation before the question, as pairs of a speaker and a text.
        is_labelled: Whether `answers` is known.
    """

    model_config = ConfigDict(frozen=True)

    question: str
    context: list[str]
    answers: list[str]
    choices: list[str] = []
    source: str = ""
    original: list[str] = []
    history: list[tuple[str, str]] = []
    is_labelled: bool = True

    def as_input(self) -> dict[str, Any]:
        asked = {"question": self.question, "context": self.context, "choices": self.choices}
        return {**asked, "chat_history": self.history} if self.history else asked

    def as_demonstration(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "question": self.question,
            "context": "\n\n".join(self.context),
            "answer": self.answers[0] if self.answers else REFUSAL,
        }
        return shown | {"choices": self.choices} if self.choices else shown


def read_examples(
    source: Examples, *, need_context: bool = True, need_answers: bool = True
) -> list[Example]:
    """Read and check examples. Every value stays text, so "None" and "007" are answers."""
    examples = read_rows(source, _COLUMNS, lambda row: _example(row, need_context, need_answers))
    if len({each.is_labelled for each in examples}) > 1:
        first = next(each.question for each in examples if not each.is_labelled)
        raise UsageError(f"Only some rows have an answer. For {first!r}, {_NO_ANSWER}")
    return examples


def as_history(value: Any) -> list[tuple[str, str]]:
    """Read messages, pairs of a question and a reply, or lines that open with "User:" and "AI:"."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = ast.literal_eval(value.strip()) if "'" in value[:9] else json.loads(value)
        except (ValueError, SyntaxError, RecursionError) as error:
            raise UsageError(f"the history {value!r:.60} is not a JSON list.") from error
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = [*zip(cycle(["human", "ai"]), value)]
    turns = [(turn.question, turn.reply) for turn in read_history(value)]
    if not turns and (value.strip() if isinstance(value, str) else value):
        raise UsageError(
            f'the history {value!r:.60} has no speakers. Write "User: ..." and "AI: ..." on lines '
            "of their own."
        )
    return [each for turn in turns for each in zip(("human", "ai"), turn, strict=True) if each[1]]


def says(example: Example, reply: str, answers: Sequence[str]) -> bool:
    """Whether the reply is one of the answers, if there are choices, or else mentions one."""
    if example.choices:
        return reply in answers
    return any(mentions(reply, answer) for answer in answers)


def is_correct(example: Example, reply: str) -> bool:
    """As `says`, but an answer of a sentence or a list may be met in most of its words."""
    if example.choices:
        return reply in example.answers
    verdicts = {normalize(answer) for answer in example.answers} & {"yes", "no"}
    if verdicts and (opening := normalize(reply).partition(" ")[0]) in {"yes", "no"}:
        return opening in verdicts
    return any(
        mentions(reply, answer) or _has_the_gist(reply, answer, example.question)
        for answer in example.answers
        if normalize(answer) not in verdicts
    )


def _has_the_gist(reply: str, answer: str, question: str) -> bool:
    news, given = terms(answer) - terms(question), terms(reply)
    numbers = {term for term in news if term.isdigit()}
    return len(news) > 3 and share_found(news, given) >= 2 / 3 and numbers <= given


def bundled(name: str) -> list[Example]:
    lines = (files("faithchain") / "data" / name).read_text(encoding="utf-8").splitlines()
    return read_examples(map(json.loads, lines))


def _example(row: Any, need_context: bool, need_answers: bool) -> Example:
    if isinstance(row, Example):
        return row
    fields = _COLUMNS.fields(row)
    if need_answers and "answer" not in fields:
        raise UsageError(_NO_ANSWER)
    if need_context and "context" not in fields:
        raise UsageError("there is no 'context'. Add one, or retrieve it with --docs.")
    context = fields.get("context") or []
    if isinstance(context, str) and context.lstrip().startswith("["):
        with suppress(UsageError):  # a list in a cell, unless it is a text that only looks like one
            context = as_texts(context)
    choices = as_texts(fields.get("choices"), separators="|;\n")
    asked = {"question": fields.get("question"), "context": context, "choices": choices}
    passages = parse_question(asked).passages
    answers = [
        each for each in as_texts(fields.get("answer")) if normalize(each) != normalize(REFUSAL)
    ]
    if need_context and answers and not passages:
        raise UsageError(
            "it has an answer but an empty context. Fill in the context (merged cells export "
            "only their first row), or leave the answer empty."
        )
    if answers and normalize(verdict := str(fields.get("yes_no"))) in {"yes", "no"}:
        answers.append(verdict.strip())
    return Example(
        question=fields["question"].strip(),
        context=[
            each.page_content if isinstance(each, Document) else each
            for each in (context if isinstance(context, list | tuple) else [context])
        ],
        answers=[_as_choice(answer, choices) for answer in answers] if choices else answers,
        choices=choices,
        source="; ".join(as_texts(fields.get("source"))),
        history=as_history(fields.get("history")),
        is_labelled="answer" in fields,
    )


def _as_choice(answer: str, choices: list[str]) -> str:
    if answer in choices:
        return answer
    if len(alike := [each for each in choices if each.casefold() == answer.casefold()]) == 1:
        return alike[0]
    raise UsageError(
        f"the answer {answer!r} is not among the choices {choices}. Write the choice out, and "
        "separate choices with '|'."
    )
