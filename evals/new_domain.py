"""What calibrating on unlabelled documents gains over the shipped calibration.

python -m evals.new_domain FOLDER [--model MODEL]

FOLDER is the AWS documentation set, as for `evals.aws_docs`. Its questions are only scored.
"""

from pathlib import Path

import typer

from evals.cache import RUNS
from faithchain import AbstainingQAChain, evaluate
from faithchain.evaluation.log import Log
from faithchain.evaluation.metrics import METRICS, difference
from faithchain.models import DEFAULT_MODEL


def main(folder: Path, model: str = DEFAULT_MODEL) -> None:
    fitted = RUNS / f"{folder.name}-{Path(model).name}.json"
    if not fitted.exists():
        AbstainingQAChain(model).calibrate(documents=folder).save(fitted)
    runs = []
    for name, calibration in [("shipped", None), ("from the documents", fitted)]:
        report = evaluate(
            folder / "questions.csv",
            model,
            methods=["faithchain"],
            docs=[folder],
            calibration=calibration,
            log_dir=RUNS,
        )
        print(name, report.rows[0].cells(), flush=True)
        runs.append(Log.read(report.log).records)
    shipped, own = runs
    for metric in ("decisions", "All"):
        print(f"Gain in {metric}, paired: {difference(METRICS['own'][metric], own, shipped)}")


if __name__ == "__main__":
    typer.run(main)
