"""Rows from a user's JSONL, JSON or CSV file, or from dicts. Every value stays text."""

import ast
import csv
import io
import json
import logging
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faithchain.core.errors import UsageError
from faithchain.core.files import read_text
from faithchain.text.words import normalize

logger = logging.getLogger("faithchain")

type _Row = tuple[str, Mapping[str, Any]]  # with its place, for error messages

_LIST = re.compile(r"""\s*\[\s*(["'].*)?\]\s*""", re.DOTALL)
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_SIDE = re.compile("^(?:in|out)puts? ")
_DELIMITERS = ",;\t|"
_END = "\ue000"
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class Columns:
    """What a kind of file holds.

    Attributes:
        names: Patterns for what each column goes by, once case and punctuation are dropped. Where
            a file has several, the earliest pattern wins.
        required: The columns by which a header is told from a title above it.
    """

    names: Mapping[str, Sequence[str]]
    required: tuple[str, ...]

    def of(self, name: str) -> str | None:
        return self._match(name)[0]

    def chosen(self, names: Iterable[str]) -> dict[str, str]:
        """For each column, the one of these names that holds it."""
        best: dict[str, tuple[int, str]] = {}
        matches = [(*self._match(each), each) for each in names]
        for column, rank, name in sorted(matches, key=lambda match: match[1]):
            if column is None:
                continue
            if column in best and best[column][0] == rank:
                raise UsageError(
                    f"more than one column holds the {column}: {best[column][1]!r} and {name!r}. "
                    "Keep one."
                )
            best.setdefault(column, (rank, name))
        return {column: name for column, (_, name) in best.items()}

    def fields(self, row: Any) -> dict[str, Any]:
        """A row's values under their columns' plain names."""
        if not isinstance(row, Mapping):
            wanted = " and ".join(self.required)
            raise UsageError(f"expected an object with {wanted}. Got {row!r:.60}.")
        row = _flat(row)
        # NaN is an empty cell that went through pandas.
        return {
            column: None if isinstance(value := row[name], float) and math.isnan(value) else value
            for column, name in self.chosen(row).items()
        }

    def _match(self, name: str) -> tuple[str | None, int]:
        words = normalize(name)
        # LangSmith puts "input_" or "outputs." before each name.
        for spelling in (words, _SIDE.sub("", words)):
            for column, patterns in self.names.items():
                for rank, pattern in enumerate(patterns):
                    if re.fullmatch(pattern, spelling):
                        return column, rank
        return None, 0


def _flat(row: Mapping[Any, Any]) -> dict[str, Any]:
    """LangSmith nests a row's values under "inputs" and "outputs"."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if name in {"inputs", "outputs"} and isinstance(value, Mapping):
            flat |= {f"{name}.{key}": each for key, each in value.items()}
        else:
            flat[str(name)] = value
    return flat


def read_rows[T](
    source: str | os.PathLike[str] | Iterable[Any], columns: Columns, convert: Callable[[Any], T]
) -> list[T]:
    """Convert every row. The error names each bad one."""
    if isinstance(source, str | os.PathLike):
        rows: Iterable[tuple[str, Any]] = list(_file_rows(Path(source), columns))
        if not rows:
            raise UsageError(f"{source} has no examples.")
    else:
        rows = ((f"Example {number}", row) for number, row in enumerate(source, 1))
    converted, problems = [], []
    for place, row in rows:
        try:
            converted.append(convert(row))
        except UsageError as error:
            problems.append(f"{place}: {error}")
    if isinstance(source, str | os.PathLike) and not problems:
        shapes = {tuple(_flat(row)) for _, row in rows if isinstance(row, Mapping)}
        unused = {name for each in shapes for name in {*each} - {*columns.chosen(each).values()}}
        if unused := unused - {""}:
            logger.warning("%s: these columns are not used: %s", source, ", ".join(sorted(unused)))
    if problems:
        more = [f"... and {len(problems) - 10:,} more."] * (len(problems) > 10)
        raise UsageError("\n".join([*problems[:10], *more]))
    return converted


def as_texts(value: Any, separators: str = "") -> list[str]:
    """Read a list from a list, from JSON in a cell, or from text with one of `separators`."""
    if isinstance(value, str) and _LIST.fullmatch(value):
        value = _as_list(value)
    if isinstance(value, str):
        separator = next((each for each in separators if each in value), None)
        value = value.split(separator) if separator else [value]
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, Mapping | list) for item in items):
        raise UsageError(f"expected text or a list of texts. Got {value!r:.60}.")
    words = [("yes" if item else "no") if isinstance(item, bool) else item for item in items]
    return [text for word in words if word is not None and (text := str(word).strip())]


def _as_list(cell: str) -> Any:
    """JSON, or a list of texts as pandas writes it: in either quotes, with or without commas."""
    try:
        if not _STRING.sub("", cell).strip("[], \r\n") and "'" in cell:
            return [ast.literal_eval(each) for each in _STRING.findall(cell)]
        return json.loads(cell, parse_float=str, parse_int=str)
    except (ValueError, RecursionError, SyntaxError) as error:
        raise UsageError(
            f'{cell!r:.60} is not a JSON list: {error}. Write it as ["one", "two"].'
        ) from error


def _file_rows(path: Path, columns: Columns) -> Iterator[_Row]:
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
        yield from _table_rows(path, text, columns)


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


def _table_rows(path: Path, text: str, columns: Columns) -> Iterator[_Row]:
    lines = io.StringIO(text).readlines()
    skipped, delimiter = _find_header(path, lines, columns)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # The last line is there to be swallowed by a quotation mark that is never closed.
    reader = csv.reader([*lines[skipped:], "\n", _END], delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    known = [column for name in header if (column := columns.of(name))]
    try:
        columns.chosen(header)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    needed = max(
        index for index, name in enumerate(header) if columns.of(name) == columns.required[0]
    )
    line = skipped + reader.line_num + 1
    for cells in reader:
        place, line = f"{path}, line {line}", skipped + reader.line_num + 1
        if not "".join(cells).strip() or cells in (header, [_END]):
            continue
        if cells[-1].endswith(_END):
            raise UsageError(f'{place}: a " opens a cell and is never closed.')
        last = columns.of(header[min(len(cells), len(header) - 1)])
        too_few = len(cells) <= needed or (len(cells) < len(header) and last == "context")
        if too_few or "".join(cells[len(header) :]).strip() or (len(cells) == 1 < len(known)):
            raise UsageError(
                f"{place}: the row has {len(cells)} cells and the header has {len(header)}. Put "
                f'"quotes" around text with a {delimiter!r} in it, and remove notes from the table.'
            )
        yield place, dict(zip(header, cells + [""] * len(header), strict=False))


def _find_header(path: Path, lines: list[str], columns: Columns) -> tuple[int, str]:
    """Return how many lines stand above the header, and the delimiter."""
    found = []
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            names = next(
                csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            if {*columns.required} <= (known := {*map(columns.of, names)} - {None}):
                found.append((len(known), number, delimiter))
    if found:  # a title may be one column's name, as in "Questions"
        count, number, delimiter = max(found, key=lambda each: each[0])
        if count > 1 or delimiter in lines[number]:
            return number, delimiter
        return number, "\x1f"  # a single column, whose cells may hold any delimiter
    wanted = " and ".join(map(repr, columns.required))
    raise UsageError(f"{path}: found no header row with the columns {wanted}.")
