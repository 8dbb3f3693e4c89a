"""Answers that an app has logged, read as input for `AnswerChecker`."""

import json
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from faithchain.core.errors import UsageError
from faithchain.core.parsing import parse_written_answer
from faithchain.demonstrations.examples import as_history
from faithchain.text.rows import Columns, as_texts, read_rows

_COLUMNS = Columns(
    {
        "answer": ["answer", "answers|reply|response|(?:actual )?output"],
        "context": ["retriev(?:ed|al) contexts?", "contexts?|passages?|documents"],
        "question": ["question", "questions|query|(?:user )?input"],
        "chat_history": ["(?:chat )?history"],
    },
    required=("answer", "context"),
)


def read_logged(path: Path) -> list[dict[str, Any]]:
    return read_rows(path, _COLUMNS, _as_input)


def _as_input(row: Any) -> dict[str, Any]:
    fields = _COLUMNS.fields(row)
    if missing := [name for name in _COLUMNS.required if fields.get(name) is None]:
        raise UsageError(f"there is no {missing[0]!r}. Add it.")
    context = fields["context"]
    if isinstance(context, list) and all(isinstance(each, dict) for each in context):
        fields["context"] = [*map(_as_document, context)]
    else:
        fields["context"] = as_texts(context)
    if isinstance(fields["answer"], dict):  # structured output
        fields["answer"] = json.dumps(fields["answer"], ensure_ascii=False)
    fields["chat_history"] = as_history(fields.get("chat_history"))
    parse_written_answer(fields)
    return fields


def _as_document(item: dict[str, Any]) -> Document:
    if not isinstance(text := item.get("page_content"), str):
        raise UsageError(f"a document needs 'page_content' as text. Got {item!r:.60}.")
    metadata = item.get("metadata")
    return Document(text, metadata=metadata if isinstance(metadata, dict) else {})
