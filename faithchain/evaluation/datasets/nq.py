"""Natural Questions with substituted answers: the paper's knowledge conflict in reading."""

import re
from collections.abc import Iterator
from pathlib import Path

from faithchain.demonstrations.counterfactuals import substitute_answers
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets.sources import detokenize, fetch, read_json
from faithchain.evaluation.task import Split, Task, shuffled, split_of
from faithchain.text.sentences import sentence_spans
from faithchain.text.words import mentions

_MRQA_FILES: dict[Split, str] = {
    "dev": "nq/mrqa/train/NaturalQuestionsShort.jsonl.gz",
    "test": "nq/mrqa/dev/NaturalQuestionsShort.jsonl.gz",
}
_MOST_FROM_MRQA_TRAIN = 10_000  # typing all 104,071 answers would take hours


def questions(data_dir: Path | None, split: Split) -> list[Example]:
    """Each question with its gold passage, unchanged."""
    rows = read_json(fetch("nq/nq-open-oracle.jsonl.gz", data_dir))
    return [
        Example(
            question=row["question"], context=[detokenize(gold["text"])], answers=row["answers"]
        )
        for row in rows
        if split_of((gold := row["ctxs"][0])["title"]) == split
    ]


def conflict(data_dir: Path | None, split: Split, seed: int) -> Task:
    return _task(data_dir, split, seed, control=False)


def control(data_dir: Path | None, split: Split, seed: int) -> Task:
    return _task(data_dir, split, seed, control=True)


def _task(data_dir: Path | None, split: Split, seed: int, *, control: bool) -> Task:
    def pairs(split: Split) -> list[tuple[Example, Example]]:
        if data_dir and (data_dir / "nq/mrqa").is_dir():
            examples = list(_mrqa(fetch(_MRQA_FILES[split], data_dir)))
            examples = examples[:_MOST_FROM_MRQA_TRAIN] if split == "dev" else examples
        else:
            examples = questions(data_dir, split)
        return shuffled(substitute_answers(examples, seed), seed)

    def pool(side: int) -> list[Example]:
        return [_shortened(pair[side]) for pair in pairs("dev" if split == "test" else "test")]

    items = [
        original.model_copy(update={"original": original.answers}) if control else changed
        for original, changed in pairs(split)
    ]
    pools = {"original": lambda: pool(0), "counterfactual": lambda: pool(1)}
    return Task("control" if control else "conflict", items, pools)


def _shortened(example: Example) -> Example:
    """Keep the first sentence with the answer, so that demonstrations fit small models."""
    (text,) = example.context
    for start, end in sentence_spans(text):
        if answers := [each for each in example.answers if mentions(text[start:end], each)]:
            return example.model_copy(update={"context": [text[start:end]], "answers": answers})
    return example


def _mrqa(path: Path) -> Iterator[Example]:
    _header, *rows = read_json(path)
    for row in rows:
        context = detokenize(re.sub(r"</?[A-Z][a-z]?\d?(?: [^>]*)?>", " ", row["context"]))
        for each in row["qas"]:
            answers = [detokenize(answer) for answer in each["answers"]]
            yield Example(question=each["question"], context=[context], answers=answers)
