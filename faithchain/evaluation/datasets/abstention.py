"""Questions that the context may not answer: RealTime QA with choices, the others free-form."""

import csv
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import nq
from faithchain.evaluation.datasets.sources import checksums, detokenize, fetch, read_json
from faithchain.evaluation.task import Split, Task, shuffled, split_of

_RESULTS, _PARAGRAPHS, _WORDS = 5, 2, 120


def realtime_qa(data_dir: Path | None, split: Split, seed: int) -> Task:
    def demonstrations() -> list[Example]:
        """The shortest two answerable items of 2023 around the shortest unanswerable one."""
        by_length = sorted(_realtime(data_dir, "dev"), key=lambda each: len("".join(each.context)))
        first, second, *_ = (each for each in by_length if each.answers)
        return [first, next(each for each in by_length if not each.answers), second]

    shown = demonstrations() if split == "dev" else []
    items = [each for each in _realtime(data_dir, split) if each not in shown]
    return Task("abstention", shuffled(items, seed), {"fixed": demonstrations})


def _realtime(data_dir: Path | None, split: Split) -> Iterator[Example]:
    table = (files("faithchain") / "data" / "answerability.tsv").read_text().splitlines()
    labels = {
        row["question_id"]: row["answerable"] for row in csv.DictReader(table, delimiter="\t")
    }
    year = "2022" if split == "test" else "2023"
    for name in checksums():
        if not (name.startswith(f"realtime_qa/past/{year}") and name.endswith("_qa.jsonl")):
            continue
        searches = read_json(fetch(name.removesuffix("qa.jsonl") + "gcs.jsonl", data_dir))
        results = {row["question_id"]: row["search_result"] for row in searches}
        for row in read_json(fetch(name, data_dir)):
            if (label := labels.get(row["question_id"])) not in {"yes", "no"}:
                continue
            texts = [text for each in results[row["question_id"]] if (text := each.get("text"))]
            choices = [choice.strip() for choice in row["choices"]]
            yield Example(
                question=row["question_sentence"],
                context=[_opening(text) for text in texts if text.strip()][:_RESULTS],
                answers=[choices[int(row["answer"][0])]] if label == "yes" else [],
                choices=[*filter(None, choices)],
            )


def _opening(article: str) -> str:
    paragraphs = [line for line in article.split("\n") if line.strip()][:_PARAGRAPHS]
    return " ".join(" ".join(paragraphs).split()[:_WORDS])


def squad2(data_dir: Path | None, split: Split, seed: int) -> Task:
    items = [
        Example(
            question=each["question"],
            context=[paragraph["context"]],
            answers=list(dict.fromkeys(answer["text"] for answer in each["answers"])),
        )
        for article in read_json(fetch("squad2/dev-v2.0.json", data_dir))["data"]
        if split_of(article["title"]) == split
        for paragraph in article["paragraphs"]
        for each in paragraph["qas"]
    ]
    return Task("abstention", shuffled(items, seed))


def clapnq(data_dir: Path | None, split: Split, seed: int) -> Task:
    """ClapNQ's unanswerable questions and as many from NQ, whose short answers can be checked."""
    unanswerable = [
        Example(question=row["input"], context=[detokenize(passage["text"])], answers=[])
        for row in read_json(fetch("clapnq/clapnq_dev_unanswerable.jsonl", data_dir))
        if split_of((passage := row["passages"][0])["title"]) == split
    ]
    answerable = shuffled(nq.questions(data_dir, split), seed)[: len(unanswerable)]
    return Task("abstention", shuffled([*answerable, *unanswerable], seed))
