"""Right answers to plain answerable questions, beside the ordinary prompt.

python -m evals.no_harm MODEL [--limit N] [--data-dir DIR]
"""

from pathlib import Path

import typer

from evals.conflict.rows import replies
from faithchain import AbstainingQAChain
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.methods import ORDINARY, Methods
from faithchain.evaluation.metrics import METRICS, difference, estimate, wilson
from faithchain.prompts.phrases import is_refusal


def main(model: str, limit: int = 100, data_dir: Path | None = None) -> None:
    task = DATASETS["clapnq"](data_dir, "test", 0)
    items = [item for item in task.items if item.answers][:limit]
    chain = AbstainingQAChain(model)
    ordinary = Methods(chain, task, 0, None).build(ORDINARY)
    theirs = replies(model, ORDINARY, items, lambda item: ordinary.answer(item, {}).text)
    ours = replies(model, "chain", items, lambda item: chain.invoke(item.as_input()).text)
    right = METRICS["abstention"]["HasAns"]
    print(
        f"{model}, n={len(items)}: ordinary {estimate(right, theirs)}, faithchain "
        f"{estimate(right, ours)}, gain {difference(right, ours, theirs)}, needless refusals "
        f"{wilson(sum(is_refusal(each.text) for each in ours), len(items))}"
    )


if __name__ == "__main__":
    typer.run(main)
