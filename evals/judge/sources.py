"""Readers for the data that both heads learn from."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faithchain.core.question import Exchange, Passage, Question
from faithchain.evaluation.datasets.sources import read_json
from faithchain.evaluation.task import split_of

EVALS = Path(__file__).parent.parent


def question_over(text: str, passages: list[str], history: list[str] | None = None) -> Question:
    """`history` alternates between the user and the assistant."""
    said = history or []
    return Question(
        text.strip(),
        [Passage(each, index, {}) for index, each in enumerate(passages)],
        history=[Exchange(*pair) for pair in zip(said[::2], said[1::2], strict=False)][-3:],
    )


def written(*paths: Path) -> Iterator[tuple[str, Question, dict[str, Any]]]:
    """Yield each model-written turn, after the name of its record and its question."""
    for path in paths or sorted((EVALS / "written").glob("*.jsonl")):
        for number, record in enumerate(read_json(path)):
            for turn in record["turns"]:
                asked = question_over(turn["question"], record["passages"], turn.get("history"))
                yield f"{path.stem} {number}", asked, turn


def mtrag(data_dir: Path) -> Iterator[tuple[dict[str, Any], Question, bool]]:
    """Yield each turn that its retrieved passages clearly do or do not answer, and which."""
    retrieved = {row["task_id"]: row for row in read_json(data_dir / "mtrag/retrieved.jsonl")}
    for row in read_json(data_dir / "mtrag/reference.jsonl"):
        found = retrieved[row["task_id"]]["contexts"]
        ids = [{each["document_id"] for each in contexts} for contexts in (found, row["contexts"])]
        (label,) = row["answerability"]
        if label == "UNANSWERABLE" or (label == "ANSWERABLE" and ids[0] & ids[1]):
            *history, last = (each["text"] for each in row["input"])
            asked = question_over(last, [each["text"] for each in found], history)
            yield row, asked, label == "ANSWERABLE"


def clapnq_answered(data_dir: Path) -> Iterator[dict[str, Any]]:
    for row in read_json(data_dir / "clapnq/clapnq_dev_answerable.jsonl"):
        if split_of(row["passages"][0]["title"]) == "dev":
            yield row


def squad_paragraphs(data_dir: Path) -> list[dict[str, Any]]:
    return [
        {**paragraph, "title": article["title"]}
        for article in json.loads((data_dir / "squad2/dev-v2.0.json").read_bytes())["data"]
        if split_of(article["title"]) == "dev"
        for paragraph in article["paragraphs"]
    ]
