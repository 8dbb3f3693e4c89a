"""The jobs that have no peer, at their usual size and at ten times that, and memory.

python -m evals.speed.scale NAME --data-dir DIR

DIR also holds aws_docs, as for `evals.aws_docs`.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from evals.speed.questions import as_input, with_chunks
from evals.speed.timing import seconds
from faithchain import AbstainingQAChain, evaluate, make_counterfactuals
from faithchain.documents.search import retrieve
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.log import Log
from faithchain.evaluation.report import summarise

SMALL = "google/flan-t5-small"
QUESTION = "What is the maximum number of rows in a dataset in Amazon Forecast?"


def growth(work: str, job: Callable[[int], Any], size: int) -> str:
    job(size // 2)  # loads what it needs
    usual, tenfold = seconds(job, size), seconds(job, size * 10)
    return f"{work}: {usual:.1f} s for {size:,}, {tenfold:.1f} s for {size * 10:,}"


def documents(data_dir: Path, scratch: Path) -> Iterator[str]:
    folder = data_dir / "aws_docs"
    files = sorted(folder.rglob("*.md"))
    retrieve([QUESTION], files[:1], None)
    for some in (files[::80], files[::8]):
        size = sum(path.stat().st_size for path in some) / 1e6
        took = seconds(retrieve, [QUESTION], some, None)
        yield f"indexing: {took:.0f} s for {len(some)} files of {size:.2f} MB"
    retrieve([QUESTION], [folder], None)
    command = [sys.executable, "-m", "faithchain", "ask", QUESTION, str(folder)]
    times = [
        seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in "123"
    ]
    yield f"a later `ask`: {median(times):.1f} s, {_peak(resource.RUSAGE_CHILDREN)} at most"


def tools(data_dir: Path, scratch: Path) -> Iterator[str]:
    examples = nq.questions(data_dir, "test")
    yield growth("counterfactuals", lambda size: make_counterfactuals(examples[:size]), 100)
    labelled = DATASETS["squad2"](data_dir, "test", 0).items
    chain = AbstainingQAChain(SMALL)
    yield growth(f"calibrating {SMALL}", lambda size: chain.calibrate(labelled[:size]), 40)
    path = evaluate("squad2", SMALL, limit=20, data_dir=data_dir, log_dir=scratch).log
    log = Log.read(path)

    def report(size: int) -> None:
        records = [
            record.model_copy(update={"index": record.index + start})
            for start in range(0, size, 20)
            for record in log.records
        ]
        settings = log.settings.model_copy(update={"limit": size})
        path.write_text(Log(settings=settings, records=records).lines(), encoding="utf-8")
        summarise(Log.read(path), path)

    yield growth("reporting", report, 1000)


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


JOBS = {each.__name__: each for each in (documents, tools, megabyte, thousand)}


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
