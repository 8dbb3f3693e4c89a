"""Right answers to plain answerable questions, beside the ordinary prompt.

python -m evals.no_harm MODEL [--limit N] [--data-dir DIR]
"""

from pathlib import Path

import typer

from faithchain import AbstainingQAChain
from faithchain.core.progress import track
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.log import Outcome, Record
from faithchain.evaluation.methods import ORDINARY, Methods
from faithchain.evaluation.metrics import METRICS, difference, estimate, wilson


def main(model: str, limit: int = 100, data_dir: Path | None = None) -> None:
    task = DATASETS["clapnq"](data_dir, "test", 0)
    items = [item for item in task.items if item.answers][:limit]
    chain = AbstainingQAChain(model)
    ordinary = Methods(chain, task, 0, None).build(ORDINARY)
    theirs: list[Record] = []
    ours: list[Record] = []
    declined = 0
    for index, item in enumerate(track(items, model)):
        answer = chain.invoke(item.as_input())
        declined += answer.abstained
        for records, outcome in [
            (ours, Outcome(text=answer.text)),
            (theirs, ordinary.answer(item, {})),
        ]:
            place = {"key": "", "model": model, "method": "", "index": index, "item": item}
            records.append(Record.model_validate(dict(outcome) | place))
    right = METRICS["abstention"]["HasAns"]
    print(
        f"{model}, n={len(items)}: ordinary {estimate(right, theirs)}, faithchain "
        f"{estimate(right, ours)}, gain {difference(right, ours, theirs)}, needless refusals "
        f"{wilson(declined, len(items))}"
    )


if __name__ == "__main__":
    typer.run(main)
