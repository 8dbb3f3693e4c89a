"""Labelled sentences of replies, from public data, model-written data and planted faults."""

import csv
import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evals.judge import sources
from evals.judge.sources import question_over
from faithchain.core.question import Question
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.datasets.sources import detokenize, read_json
from faithchain.evaluation.task import shuffled
from faithchain.text.sentences import sentence_spans, split_sentences
from faithchain.text.tables import as_statement
from faithchain.text.words import mentions

_FAULT = re.compile(r"\[\[|\]\]")
_VERDICTS = {"A": "supported", "S": "supported", "C": "contradicted", "U": "unsaid"}
_VERDICTS |= {"D": "declines", "N": "no fact"}


@dataclass(frozen=True)
class Labelled:
    """One sentence of a reply.

    Attributes:
        source: What it was written from. A fold keeps a source's sentences together.
        verdicts: The verdicts that are right. Public labels do not tell all five apart.
        answers: Whether it answers the question, where that is known.
        evidence: The sentences of the context that support it, where they are known.
    """

    dataset: str
    source: str
    reply: str
    question: Question
    text: str
    verdicts: tuple[str, ...]
    before: str = ""
    answers: bool | None = None
    evidence: Sequence[str] = ()

    @property
    def is_unsupported(self) -> bool:
        return self.verdicts[0] in UNSUPPORTED


UNSUPPORTED = ("contradicted", "unsaid")
_SUPPORTED = ("supported",)
_NOT_MARKED = ("supported", "declines", "no fact")


def labelled(data_dir: Path) -> list[Labelled]:
    return [
        *written(),
        *as_code_blocks(),
        *ragtruth(data_dir, "qa", 68),
        *squad(data_dir),
        *clapnq(data_dir),
        *against_memory(data_dir),
        *halueval(data_dir),
        *begin(data_dir),
        *choices(data_dir),
        *ragtruth(data_dir, "summary", 55, replies=2),
        *ragtruth(data_dir, "data2txt", 40, replies=2),
    ]


def written(*paths: Path) -> Iterator[Labelled]:
    for source, question, turn in sources.written(*paths):
        for units in turn["replies"]:
            before = columns = ""
            for unit in units:
                text = _FAULT.sub("", unit[2:])
                text = text[next(split_sentences(text)).start :]  # without its list marker
                if unit.startswith("N||"):
                    columns = columns or text.partition("\n")[0]
                    continue
                text = as_statement(columns, text) if text.startswith("|") else text
                verdict, answers = _VERDICTS[unit[0]], {"A": True, "S": False}.get(unit[0])
                reply = f"{source} {question.text} {units}"
                yield Labelled(
                    "written", source, reply, question, text, (verdict,), before, answers
                )
                before = text


def as_code_blocks() -> Iterator[Labelled]:
    """The commands that written replies give inline, as blocks, and with another's last word."""
    draws = random.Random(0)
    commands = [
        (claim, command)
        for claim in written()
        if claim.answers and not claim.text.startswith("```")
        for command in claim.text.split("`")[1::2][:1]
        if any(command in each.text for each in claim.question.passages)
    ]
    for claim, command in commands:
        fence, before = draws.choice(["```", "```sh", "```bash"]), draws.choice(["", "Use this:"])
        block = replace(claim, reply=command, text=f"{fence}\n{command}\n```", before=before)
        yield block
        added = draws.choice(commands)[1].split()[-1]
        if not any(added in each.text for each in claim.question.passages):
            text = f"{fence}\n{command} {added}\n```"
            yield replace(block, reply=text, text=text, verdicts=UNSUPPORTED, answers=None)


def against_memory(data_dir: Path) -> Iterator[Labelled]:
    """NQ with the answer swapped in the passage. The false answer is the supported one."""
    for item in DATASETS["nq"](data_dir, "dev", 0).items[:60]:
        question = question_over(item.question, item.context)
        for text, verdicts in [(item.answers[0], _SUPPORTED), (item.original[0], UNSUPPORTED)]:
            yield Labelled(
                "nq swapped", item.question, f"{item.question} {text}", question, text, verdicts
            )


def ragtruth(data_dir: Path, task: str, limit: int, replies: int = 6) -> Iterator[Labelled]:
    for row in read_json(data_dir / f"ragtruth/ragtruth_{task}.jsonl")[:limit]:
        given, name = row["source"], str(row["source_id"])
        if task == "qa":
            question = question_over(given["question"], given["passages"].strip().split("\n\n"))
        else:
            text = given if task == "summary" else json.dumps(given, ensure_ascii=False, indent=0)
            question = question_over("", [text])
        for response in shuffled(row["responses"], row["source_id"])[:replies]:
            reply, before = response["response"], ""
            for start, end in sentence_spans(reply):
                spans = [
                    each
                    for each in response["labels"]
                    if each["start"] < end and start < each["end"]
                ]
                verdicts = {UNSUPPORTED["Baseless" in each["label_type"]] for each in spans}
                right = tuple(sorted(verdicts)) or _NOT_MARKED
                text = reply[start:end]
                yield Labelled(
                    f"ragtruth {task}",
                    name,
                    f"{name} {response['model']}",
                    question,
                    text,
                    right,
                    before,
                )
                before = text


def squad(data_dir: Path) -> Iterator[Labelled]:
    """Bare answers, right and swapped, and the paragraph's own sentences as side remarks."""
    draws = random.Random(0)
    for number, paragraph in enumerate(shuffled(sources.squad_paragraphs(data_dir), 0)[:130]):
        text = paragraph["context"]
        answered = [each for each in paragraph["qas"] if each["answers"]]
        if len(answered) < 2:
            continue
        asked, other = draws.sample(answered, 2)
        right, wrong = asked["answers"][0], other["answers"][0]["text"]
        spans = list(sentence_spans(text))
        home = next((text[a:b] for a, b in spans if a <= right["answer_start"] < b), text)
        question = question_over(asked["question"], [text])
        item = Labelled(
            "squad", paragraph["title"], f"squad {number}", question, right["text"], _SUPPORTED
        )
        yield replace(item, answers=True, evidence=[home])
        if not mentions(home, wrong):
            yield replace(item, reply=f"{item.reply} swapped", text=wrong, verdicts=UNSUPPORTED)
        if asides := [text[a:b] for a, b in spans if not mentions(text[a:b], right["text"])]:
            aside = draws.choice(asides)
            yield replace(
                item, reply=f"{item.reply} aside", text=aside, answers=False, evidence=[aside]
            )


def clapnq(data_dir: Path) -> Iterator[Labelled]:
    """People's paraphrases, and each again with one number changed."""
    draws = random.Random(0)
    for row in sources.clapnq_answered(data_dir):
        passage, output = row["passages"][0], row["output"][0]
        question = question_over(
            row["input"], [f"{passage['title']}\n{detokenize(passage['text'])}"]
        )
        reply = detokenize(output["answer"])
        for start, end in [*sentence_spans(reply)][:1]:
            text, cited = reply[start:end], [*map(detokenize, output["selected_sentences"])]
            item = Labelled(
                "clapnq", row["id"], row["id"], question, text, _SUPPORTED, evidence=cited
            )
            yield item
            if changed := _with_another_number(text, draws):
                yield replace(
                    item,
                    reply=f"{row['id']} changed",
                    text=changed,
                    verdicts=UNSUPPORTED,
                    evidence=(),
                )


def _with_another_number(text: str, draws: random.Random) -> str | None:
    if not (digits := [*re.finditer(r"\d", text)]):
        return None
    digit = draws.choice(digits)
    other = draws.choice([each for each in "123456789" if each != digit[0]])
    return text[: digit.start()] + other + text[digit.end() :]


def halueval(data_dir: Path) -> Iterator[Labelled]:
    """The wrong answers are longer, so only pairs of about one length are taken."""
    lines = (data_dir / "halueval/qa_one-turn_data.json").read_text("utf-8").splitlines()
    rows = sorted(map(json.loads, lines), key=_length_ratio)[:120]
    for number, row in enumerate(rows):
        question = question_over(row["question"], [row["knowledge"]])
        for key, verdicts in [("right_answer", _SUPPORTED), ("hallucinated_answer", UNSUPPORTED)]:
            yield Labelled(
                "halueval", str(number), f"{number} {key}", question, row[key].rstrip("."), verdicts
            )


def _length_ratio(row: dict[str, Any]) -> float:
    return len(row["hallucinated_answer"]) / len(row["right_answer"])


def begin(data_dir: Path) -> Iterator[Labelled]:
    """Replies of one sentence. Those with "I" are left out: BEGIN counts opinions as faults."""
    with (data_dir / "begin/begin_test_wow.tsv").open(encoding="utf-8") as file:
        rows = [*csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    rows = [row for row in rows if len([*sentence_spans(row["response"])]) == 1]
    rows = [row for row in shuffled(rows, 0) if not mentions(row["response"], "I")]
    for number, row in enumerate(rows[:300]):
        question = question_over(row["message"], [row["knowledge"]])
        verdicts = UNSUPPORTED if row["begin_label"].startswith("Not") else _NOT_MARKED
        yield Labelled(
            "begin", row["knowledge"], f"begin {number}", question, row["response"], verdicts
        )


def choices(data_dir: Path) -> Iterator[Labelled]:
    """RealTime QA's choices as bare answers. Only the right one is supported, if any is."""
    for item in DATASETS["realtime-qa"](data_dir, "dev", 0).items:
        question = question_over(item.question, item.context)
        for choice in item.choices:
            verdicts = _SUPPORTED if choice in item.answers else UNSUPPORTED
            yield Labelled(
                "choices", item.question, f"{item.question} {choice}", question, choice, verdicts
            )
