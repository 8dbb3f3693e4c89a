"""Question-and-answer examples, from a user's JSONL or CSV file or from dicts."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any, TypeAlias

from langchain_core.documents import Document
from pydantic import BaseModel, ConfigDict

from faithchain.core.errors import UsageError
from faithchain.core.parsing import parse_question
from faithchain.prompts.phrases import REFUSAL
from faithchain.text.rows import Columns, as_texts, read_rows
from faithchain.text.words import mentions, normalize, share_found, terms

Examples: TypeAlias = str | os.PathLike[str] | Iterable["Mapping[str, Any] | Example"]

_COLUMNS = Columns(
    {
        "question": r"questions?|query|input",
        "context": r"contexts?|passages?",
        "answer": r"(?:(?:true|gold|expected|correct|reference) )?answers?(?: true)?|ground truth",
        "choices": r"choices|options",
        "yes_no": r"yes no(?: true)?",
        "source": r"(?:document|source|file)(?: true)?",
    },
    required=("question", "answer"),
)


class Example(BaseModel):
    """A question with its context and its acceptable answers: none, if it is unanswerable.

    Attributes:
        source: The file that holds the answer, when the context is to be retrieved.
        original: In a counterfactual, the answers that were true before the change.
    """

    model_config = ConfigDict(frozen=True)

    question: str
    context: list[str]
    answers: list[str]
    choices: list[str] = []
    source: str = ""
    original: list[str] = []

    def as_input(self) -> dict[str, Any]:
        return {"question": self.question, "context": self.context, "choices": self.choices}

    def as_demonstration(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "question": self.question,
            "context": "\n\n".join(self.context),
            "answer": self.answers[0] if self.answers else REFUSAL,
        }
        return shown | {"choices": self.choices} if self.choices else shown


def read_examples(source: Examples, *, need_context: bool = True) -> list[Example]:
    """Read and check examples. Every value stays text, so "None" and "007" are answers."""
    return read_rows(source, _COLUMNS, lambda row: _example(row, need_context))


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


def _example(row: Any, need_context: bool) -> Example:
    if isinstance(row, Example):
        return row
    fields = _COLUMNS.fields(row)
    if "answer" not in fields:
        raise UsageError("there is no 'answer'. Leave it empty for an unanswerable question.")
    if need_context and "context" not in fields:
        raise UsageError("there is no 'context'. Add one, or retrieve it with --docs.")
    context = fields.get("context") or []
    choices = as_texts(fields.get("choices"), separators="|;\n")
    asked = {"question": fields.get("question"), "context": context, "choices": choices}
    passages = parse_question(asked).passages
    answers = [each for each in as_texts(fields["answer"]) if normalize(each) != normalize(REFUSAL)]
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
        source=str(fields.get("source") or "").strip(),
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
