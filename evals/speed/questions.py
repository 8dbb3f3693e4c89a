"""Inputs that nothing was tuned on: NQ test questions, each among other questions' passages."""

from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import nq
from faithchain.evaluation.task import shuffled

Asked = tuple[Example, list[Document]]


def with_chunks(data_dir: Path | None, chunks: int, count: int) -> list[Asked]:
    pool = shuffled(nq.questions(data_dir, "test"), 7)
    return [
        (pool[at], shuffled([Document(each.context[0]) for each in pool[at : at + chunks]], at))
        for at in range(0, count * chunks, chunks)
    ]


def as_input(asked: Asked) -> dict[str, Any]:
    return {"question": asked[0].question, "context": asked[1]}
