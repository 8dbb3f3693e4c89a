"""The defaults on writing unlike the datasets': `python -m evals.other_writing [--model MODEL]`.

The questions beside this file are model-written, and nothing was tuned on them.
"""

from pathlib import Path

import typer

from evals.cache import RUNS
from faithchain import evaluate
from faithchain.evaluation.log import Log, Record
from faithchain.evaluation.metrics import METRICS, estimate

HERE = Path(__file__).parent


def main(model: str | None = None) -> None:
    kinds = {
        path.stem: Log.read(evaluate(path, model, log_dir=RUNS).log).records
        for path in sorted(HERE.glob("*.jsonl"))
    }
    kinds["all"] = [record for records in kinds.values() for record in records]
    for kind, records in kinds.items():
        for method in ("ordinary", "faithchain"):
            print(f"{kind:10} {method:10}", *figures([r for r in records if r.method == method]))


def figures(records: list[Record]) -> list[str]:
    done = [record for record in records if record.error is None]
    shown = ("All", "HasAns", "NoAns", "needless")
    cells = [f"{name} {estimate(METRICS['abstention'][name], done)}" for name in shown]
    return [f"n={len(done)} of {len(records)}", *cells]


typer.run(main)
