"""Question-and-answer examples, from a user's JSONL or CSV file or from dicts."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

from langchain_core.documents import Document
from pydantic import BaseModel, ConfigDict

from faithchain.core.errors import UsageError
from faithchain.core.files import read_text
from faithchain.prompts.refusals import REFUSAL
from faithchain.text.parsing import parse_question
from faithchain.text.words import mentions, normalize, share_found, terms

Examples: TypeAlias = str | os.PathLike[str] | Iterable["Mapping[str, Any] | Example"]
_Row: TypeAlias = tuple[str, Mapping[str, Any]]  # with its place, for error messages

# The names that each column goes by, once case and punctuation are dropped.
_COLUMNS = {
    "question": r"questions?|query|input",
    "context": r"contexts?|passages?",
    "answer": r"(?:(?:true|gold|expected|correct|reference) )?answers?(?: true)?|ground truth",
    "choices": r"choices|options",
    "yes_no": r"yes no(?: true)?",
    "source": r"(?:document|source|file)(?: true)?",
}
# With single quotes it is Python's spelling, as pandas exports it, and must not pass for one text.
_LIST = re.compile(r"""\s*\[\s*(["'].*)?\]\s*""", re.DOTALL)
_DELIMITERS = ",;\t|"
_END = "\ue000"
_MOST_TITLE_LINES = 20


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
    if isinstance(source, str | os.PathLike):
        rows: Iterable[tuple[str, Any]] = list(_file_rows(Path(source)))
        if not rows:
            raise UsageError(f"{source} has no examples.")
    else:
        rows = ((f"Example {number}", row) for number, row in enumerate(source, 1))
    examples, problems = [], []
    for place, row in rows:
        try:
            examples.append(row if isinstance(row, Example) else _example(row, need_context))
        except UsageError as error:
            problems.append(f"{place}: {error}")
    if problems:
        more = [f"... and {len(problems) - 10:,} more."] * (len(problems) > 10)
        raise UsageError("\n".join([*problems[:10], *more]))
    return examples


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
    if not isinstance(row, Mapping):
        raise UsageError(f"expected an object with question, context and answer. Got {row!r:.60}.")
    fields: dict[str, Any] = {}
    for name, value in row.items():
        # The plain name wins over an alias.
        if (column := _column(str(name))) and (column not in fields or name == column):
            # NaN is an empty cell that went through pandas.
            fields[column] = None if isinstance(value, float) and math.isnan(value) else value
    if "answer" not in fields:
        raise UsageError("there is no 'answer'. Leave it empty for an unanswerable question.")
    if need_context and "context" not in fields:
        raise UsageError("there is no 'context'. Add one, or retrieve it with --docs.")
    context = fields.get("context") or []
    choices = _texts(fields.get("choices"), separators="|;\n")
    asked = {"question": fields.get("question"), "context": context, "choices": choices}
    passages = parse_question(asked).passages
    answers = [each for each in _texts(fields["answer"]) if normalize(each) != normalize(REFUSAL)]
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


def _column(name: str) -> str | None:
    words = normalize(name)
    return next((column for column, names in _COLUMNS.items() if re.fullmatch(names, words)), None)


def _texts(value: Any, separators: str = "") -> list[str]:
    """Read a list from a list, from JSON in a cell, or from text with one of `separators`."""
    if isinstance(value, str) and _LIST.fullmatch(value):
        try:
            value = json.loads(value, parse_float=str, parse_int=str)
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f'{value!r:.60} is not a JSON list: {error}. Write it as ["one", "two"].'
            ) from error
    if isinstance(value, str):
        separator = next((each for each in separators if each in value), None)
        value = value.split(separator) if separator else [value]
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, Mapping | list) for item in items):
        raise UsageError(f"expected text or a list of texts. Got {value!r:.60}.")
    words = [("yes" if item else "no") if isinstance(item, bool) else item for item in items]
    return [text for word in words if word is not None and (text := str(word).strip())]


def _as_choice(answer: str, choices: list[str]) -> str:
    if answer in choices:
        return answer
    if len(alike := [each for each in choices if each.casefold() == answer.casefold()]) == 1:
        return alike[0]
    raise UsageError(
        f"the answer {answer!r} is not among the choices {choices}. Write the choice out, and "
        "separate choices with '|'."
    )


def _file_rows(path: Path) -> Iterator[_Row]:
    text = read_text(path)
    is_json = path.suffix.lower() in {".jsonl", ".json", ".ndjson"}
    if is_json and text.lstrip().startswith("["):
        rows = _parse_json(text, str(path))
        yield from ((f"{path}, item {number}", row) for number, row in enumerate(rows, 1))
    elif text.lstrip().startswith("{") or is_json:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                place = f"{path}, line {number}"
                yield place, _parse_json(line, place)
    else:
        yield from _table_rows(path, text)


def _parse_json(text: str, place: str) -> Any:
    try:
        value = json.loads(text, parse_float=str, parse_int=str)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise UsageError(f"{place}: {half!a} is only half of a character. Remove it.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{place}: not valid JSON ({error}). Give one object on each line, or one list of them."
        ) from error
    return value


def _table_rows(path: Path, text: str) -> Iterator[_Row]:
    lines = io.StringIO(text).readlines()
    skipped, delimiter = _find_header(path, lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # The last line is there to be swallowed by a quotation mark that is never closed.
    reader = csv.reader([*lines[skipped:], "\n", _END], delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    known = [column for name in header if (column := _column(name))]
    if twice := {column for column in known if known.count(column) > 1}:
        raise UsageError(f"{path}: more than one column holds the {twice.pop()}. Keep one.")
    needed = max(index for index, name in enumerate(header) if _column(name) == "question")
    line = skipped + reader.line_num + 1
    for cells in reader:
        place, line = f"{path}, line {line}", skipped + reader.line_num + 1
        if not "".join(cells).strip() or cells in (header, [_END]):
            continue
        if cells[-1].endswith(_END):
            raise UsageError(f'{place}: a " opens a cell and is never closed.')
        last = _column(header[min(len(cells), len(header) - 1)])
        too_few = len(cells) <= needed or (len(cells) < len(header) and last == "context")
        if too_few or "".join(cells[len(header) :]).strip() or (len(cells) == 1 < len(known)):
            raise UsageError(
                f"{place}: the row has {len(cells)} cells and the header has {len(header)}. Put "
                f'"quotes" around text with a {delimiter!r} in it, and remove notes from the table.'
            )
        yield place, dict(zip(header, cells + [""] * len(header), strict=False))


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """Return how many lines stand above the header, and the delimiter."""
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            names = next(
                csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            if {"question", "answer"} <= set(map(_column, names)):
                return number, delimiter
    raise UsageError(f"{path}: found no header row with the columns 'question' and 'answer'.")
