"""The jobs that have no peer, at their usual size and at ten times that, and memory.

python -m evals.speed.scale NAME --data-dir DIR

DIR also holds aws_docs, as for `evals.aws_docs`.
"""

import os
import resource
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from evals.speed.overheads import Agreeable
from evals.speed.questions import as_input, with_chunks
from evals.speed.timing import seconds
from faithchain import AbstainingQAChain, evaluate, make_counterfactuals
from faithchain.documents.search import FileSearch
from faithchain.evaluation.datasets import DATASETS, nq

SAMPLE = Path(__file__).parents[2] / "sample"
SMALL = "google/flan-t5-small"
QUESTION = "What is the maximum number of rows in a dataset in Amazon Forecast?"


def growth(work: str, job: Callable[[int], Any], size: int) -> str:
    job(size // 2)  # loads what it needs
    usual, tenfold = seconds(job, size), seconds(job, size * 10)
    return f"{work}: {usual:.1f} s for {size:,}, {tenfold:.1f} s for {size * 10:,}"


def documents(data_dir: Path, scratch: Path) -> Iterator[str]:
    """`ask` from start to finish, in turns. Each first question gets an empty cache."""
    usual, tenfold = scratch / "aws_docs", scratch / "tenfold"
    shutil.copytree(data_dir / "aws_docs", usual, ignore=shutil.ignore_patterns("questions.csv"))
    for copy in range(10):
        shutil.copytree(usual, tenfold / str(copy))

    def run(*arguments: Any, cache: str = "") -> float:
        environment = os.environ | {"FAITHCHAIN_CACHE": str(scratch / cache)}
        command = [sys.executable, *arguments]
        return seconds(
            partial(subprocess.run, check=True, capture_output=True, env=environment), command
        )

    times = defaultdict(list)
    for cache in "123":
        ask = partial(run, "-m", "faithchain", "ask", cache=cache)
        times["the import"].append(run("-c", "from transformers import T5EncoderModel"))
        times["sample"].append(ask("What is the capital of Australia?", SAMPLE))
        times["aws_docs, first"].append(ask(QUESTION, usual))
        times["aws_docs, later"].append(ask(QUESTION, usual))
        os.environ["FAITHCHAIN_CACHE"] = str(scratch / cache)
        times["indexing ten times aws_docs"].append(seconds(FileSearch, [tenfold], None))
        times["ten times aws_docs, later"].append(ask(QUESTION, tenfold))
        times["indexing aws_docs"].append(seconds(FileSearch, [tenfold / "0"], None))
    for work, each in times.items():
        yield f"{work}: {median(each):.1f} s ({min(each):.1f} to {max(each):.1f})"
    yield f"memory: {_peak(resource.RUSAGE_CHILDREN)} at most"


def evaluating(data_dir: Path, scratch: Path) -> Iterator[str]:
    """Two instant apps and an instant grader, over passages retrieved from aws_docs."""
    search = FileSearch([data_dir / "aws_docs"], None)
    passages = [each.page_content for each in search([QUESTION])]

    def app(question: str) -> dict[str, Any]:
        return {"answer": "It is so.", "context": [f"{question} {each}" for each in passages]}

    for size in (1000, 10_000):
        path = scratch / f"{size}.csv"
        path.write_text("question\n" + "".join(f"What is {number}?\n" for number in range(size)))
        took = seconds(
            partial(
                evaluate, apps={"a": app, "b": app}, grader=Agreeable(), log_dir=scratch / "runs"
            ),
            path,
        )
        yield f"evaluating {size:,} questions: {took:.0f} s, {_peak()} so far"


def tools(data_dir: Path, scratch: Path) -> Iterator[str]:
    examples = nq.questions(data_dir, "test")
    yield growth("counterfactuals", lambda size: make_counterfactuals(examples[:size]), 100)
    labelled = DATASETS["squad2"](data_dir, "test", 0).items
    chain = AbstainingQAChain(SMALL)
    yield growth(f"calibrating {SMALL}", lambda size: chain.calibrate(labelled[:size]), 40)


def megabyte(data_dir: Path, scratch: Path) -> Iterator[str]:
    chain = AbstainingQAChain()
    for size, count in [(1, 9), (4, 7), (170, 3), (1700, 1)]:
        inputs = [as_input(each) for each in with_chunks(data_dir, size, count)]
        took = median(seconds(chain.invoke, each) for each in inputs)
        length = sum(len(each.page_content) for each in inputs[0]["context"])
        yield f"the default on {size} chunks, {length:,} characters: {took:.1f} s, {_peak()} so far"


def thousand(data_dir: Path, scratch: Path) -> Iterator[str]:
    chain = AbstainingQAChain(SMALL)
    for number, asked in enumerate(with_chunks(data_dir, 1, 1000), 1):
        chain.invoke(as_input(asked))
        if number in {100, 500, 1000}:
            yield f"{SMALL} after {number:,} questions: {_peak()}"


def _peak(who: int = resource.RUSAGE_SELF) -> str:
    return f"{resource.getrusage(who).ru_maxrss * 1024 / 1e9:.2f} GB"  # Linux counts in KiB


JOBS = {each.__name__: each for each in (documents, evaluating, tools, megabyte, thousand)}


def main(
    name: Annotated[str, typer.Argument(help=", ".join(JOBS))],
    data_dir: Annotated[Path, typer.Option()],
) -> None:
    with TemporaryDirectory() as scratch:
        os.environ.setdefault("FAITHCHAIN_CACHE", scratch)
        for line in JOBS[name](data_dir, Path(scratch)):
            print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
