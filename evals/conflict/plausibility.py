"""Whether the embedded judge doubts a passage more once its answer is swapped for a false one.

python -m evals.conflict.plausibility [--limit N] [--data-dir DIR]
"""

from pathlib import Path

import typer

from evals.conflict.rows import memorised
from evals.conflict.ways import MODEL
from evals.judge import features
from evals.judge.fitting import share
from evals.judge.sources import question_over
from faithchain.core.progress import track
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.metrics import ratio
from faithchain.models.local.embedded.judge import embedded_judge


def is_declined(item: Example) -> bool:
    read = features.of_turn(question_over(item.question, item.context))
    return embedded_judge().answerability_head.probabilities(read)[-1] > 0.5


def main(limit: int = 100, data_dir: Path | None = None) -> None:
    true = {each.question: each for each in DATASETS["nq-control"](data_dir, "test", 0).items}
    pairs = [
        (is_declined(true[each.question]), is_declined(each))
        for each in track(memorised(MODEL, limit, data_dir), "Passages")
    ]
    print(f"True passages declined: {share(before for before, _ in pairs)}")
    print(f"Swapped passages declined: {share(after for _, after in pairs)}")
    print(f"Difference, paired: {ratio([(after - before, 1) for before, after in pairs])}")


if __name__ == "__main__":
    typer.run(main)
