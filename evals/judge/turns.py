"""Turns labelled with whether their passages answer them, from every kind of source."""

import heapq
import json
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, groupby
from pathlib import Path

from evals.judge import sources
from evals.judge.sources import EVALS, question_over
from faithchain.core.question import Passage, Question
from faithchain.demonstrations.examples import Example, bundled, read_examples
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.datasets.sources import detokenize, read_json
from faithchain.evaluation.task import shuffled
from faithchain.text.words import mentions, terms


@dataclass(frozen=True)
class Labelled:
    """A turn. `kind` is "answerable", "unanswerable", "social", or a finer kind of answerable.

    Attributes:
        source: What it was written from. A fold keeps a source's turns together.
    """

    dataset: str
    source: str
    question: Question
    kind: str


def labelled(data_dir: Path) -> list[Labelled]:
    def dev(name: str) -> list[Example]:
        return list(DATASETS[name](data_dir, "dev", 0).items)

    clapnq = dev("clapnq")
    more_nq = [each for each in shuffled(nq.questions(data_dir, "dev"), 2) if each not in clapnq]
    return [
        *(
            Labelled("written", name, asked, turn["type"])
            for name, asked, turn in sources.written()
        ),
        *(
            Labelled(
                f"mtrag {row['Collection']}", row["conversation_id"], asked, _kind(is_answered)
            )
            for row, asked, is_answered in sources.mtrag(data_dir)
        ),
        *_examples("clapnq", [*clapnq, *more_nq[:80]]),
        *_examples("clapnq", _long_answers(data_dir)),
        *_examples("squad2", dev("squad2")[:500]),
        *_examples("realtime-qa", dev("realtime-qa")),
        *_examples(
            "bundled", [*bundled("calibration.jsonl"), *read_examples(EVALS / "dev_writing.jsonl")]
        ),
        *nomiracl(data_dir, "en", 150),
        *_examples("retrieved", retrieved(data_dir, 80)),
        *_from_a_tool(),
        *_two_in_one(),
        *_summaries(),
        *_examples("clapnq", dev("nq")[:100]),  # with the answer swapped for a false one
    ]


def _from_a_tool() -> Iterator[Labelled]:
    """Some written turns again as a search tool's result, which must not pass for an action."""
    turns = [each for each in sources.written() if each[2]["type"] != "action"]
    tools = cycle(["search", "retrieve_documents", "lookup", "query_knowledge_base"])
    for (name, asked, turn), tool in zip(shuffled(turns, 0)[:240], tools, strict=False):
        query = asked.history[-1].question if asked.history else asked.text
        call = f"{tool}({json.dumps({'query': query}, ensure_ascii=False)})"
        passage = Passage(f"{call} returned: {asked.lay_out(asked.passages)}", 0, {})
        yield Labelled("written", name, replace(asked, passages=[passage]), turn["type"])


def _two_in_one() -> Iterator[Labelled]:
    """Two written questions as one turn. It is declined only if neither has an answer."""
    draws = random.Random(0)
    for name, group in groupby(sources.written(), lambda each: each[0]):
        alone = [(asked, turn["type"]) for _, asked, turn in group if not asked.history]
        answered, unanswered = (
            [asked for asked, kind in alone if kind == wanted and asked.text.endswith("?")]
            for wanted in ("answerable", "unanswerable")
        )
        pairs = [(answered[:1] + unanswered[:1], "partial"), (unanswered[:2], "unanswerable")]
        for pair, kind in pairs:
            if len(pair) == 2:
                first, second = draws.sample(pair, 2)
                joined = f"{first.text[:-1]}, and {second.text[0].lower()}{second.text[1:]}"
                yield Labelled("written", name, replace(first, text=joined), kind)


def _summaries() -> Iterator[Labelled]:
    """Requests that any passage answers, though they name nothing in it."""
    records = {
        name: asked for name, asked, turn in sources.written() if turn["type"] == "answerable"
    }
    requests = (EVALS / "written" / "summary_requests.txt").read_text("utf-8").splitlines()
    for name, request in zip(shuffled([*records], 0)[:90], cycle(requests), strict=False):
        yield Labelled("written", name, Question(request, records[name].passages), "answerable")


def _kind(is_answered: object) -> str:
    return "answerable" if is_answered else "unanswerable"


def _examples(dataset: str, examples: Iterable[Example]) -> Iterator[Labelled]:
    for each in examples:
        asked = replace(question_over(each.question, each.context), choices=each.choices)
        if asked.passages:
            yield Labelled(dataset, each.context[0], asked, _kind(each.answers))


def _long_answers(data_dir: Path) -> Iterator[Example]:
    for row in sources.clapnq_answered(data_dir):
        context = [detokenize(row["passages"][0]["text"])]
        yield Example(question=row["input"], context=context, answers=[row["output"][0]["answer"]])


def nomiracl(data_dir: Path, language: str, limit: int) -> Iterator[Labelled]:
    for subset in ("relevant", "non_relevant"):
        rows = read_json(data_dir / f"nomiracl/{language}.{subset}.jsonl")
        for row in [row for row in rows if row["prompt"]][:limit]:
            _, text, context, _ = re.split(r"\n\n(?:QUESTION|CONTEXTS|OUTPUT):\n", row["prompt"])
            asked = question_over(text, re.split(r"(?:^|\n\n)\[\d+\] ", context)[1:])
            yield Labelled(
                f"nomiracl {language}", row["query_id"], asked, _kind(subset == "relevant")
            )


def retrieved(data_dir: Path | None, size: int) -> list[Example]:
    """NQ questions over three passages that share their words. Every other one lacks its own."""
    questions = shuffled(nq.questions(data_dir, "dev"), 1)
    vocabulary = {each.context[0]: terms(each.context[0]) for each in questions}
    examples = []
    for number, example in enumerate(questions[:size]):
        asked = terms(example.question)
        nearest = heapq.nlargest(10, vocabulary, key=lambda text: len(asked & vocabulary[text]))
        others = [text for text in nearest if not any(mentions(text, a) for a in example.answers)]
        if number % 2:
            changes = {"context": others[:3], "answers": []}
        else:
            changes = {"context": sorted([*example.context, *others[:2]])}
        examples.append(example.model_copy(update=changes))
    return examples
