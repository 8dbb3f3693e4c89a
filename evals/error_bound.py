"""How often `max_error` is broken, over random splits of real scored data.

python -m evals.error_bound [--data-dir DIR]

Each split calibrates on two thirds of the examples, as `calibrate` does, and counts the wrong
answers on the last third. The scores are from the default chain's test runs in `evals.tables`.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import typer

from evals.cache import RUNS
from evals.tables import TABLES
from faithchain import evaluate
from faithchain.evaluation.log import Log, Record
from faithchain.evaluation.metrics import is_right, wilson
from faithchain.evaluation.task import shuffled
from faithchain.fitting.bound import pick_threshold
from faithchain.fitting.calibrating import Observation, cross_validate, fit_models
from faithchain.judging.answerability import logit

SPLITS = 1000
LIMITS = (0.05, 0.1, 0.2, 0.3)


def trial(seen: Sequence[Observation]) -> dict[float, tuple[bool, float]]:
    """For each limit that a threshold is found for: whether it broke, and the share answered."""
    size = len(seen) * 2 // 3
    for_fit, for_test, later = seen[: size // 3], seen[size // 3 : size], seen[size:]
    models, earlier = fit_models(for_fit), cross_validate(for_fit)

    def answers(part: Sequence[Observation]) -> list[tuple[float, bool]]:
        return [
            (models[each.kind].probability(each.signals), each.wrong)
            for each in part
            if each.wrong is not None
        ]

    scores, wrong = zip(*answers(for_test), strict=True)
    outcomes = {}
    for limit in LIMITS:
        if (threshold := pick_threshold(earlier, scores, wrong, limit)) is not None:
            given = [bad for score, bad in answers(later) if score <= threshold]
            outcomes[limit] = sum(given) > limit * len(given), len(given) / len(later)
    return outcomes


def as_observation(record: Record) -> Observation:
    doubt = record.p_idk or 0
    return Observation(
        kind="free_form",
        answerable=bool(record.item.answers),
        signals={"verdict": logit(doubt)},
        p_idk=doubt,
        declined=record.abstained,
        narrowed=False,
        wrong=None if record.abstained else not is_right(record),
    )


def main(data_dir: Path | None = None) -> None:
    seen = [
        as_observation(record)
        for name in ("default-clapnq-all", "default-squad2")
        for record in Log.read(
            evaluate(**TABLES[name], data_dir=data_dir, log_dir=RUNS).log
        ).records
        if record.method == "faithchain" and not record.error
    ]
    trials = [trial(shuffled(seen, seed)) for seed in range(SPLITS)]
    print(f"{len(seen)} examples, {SPLITS} splits")
    for limit in LIMITS:
        found = [each[limit] for each in trials if limit in each]
        broken = wilson(sum(is_broken for is_broken, _ in found), SPLITS)
        answered = f", answering {mean(share for _, share in found):.0%}" if found else ""
        print(f"  {limit}: broken in {broken}%. A threshold in {len(found)}{answered}")


if __name__ == "__main__":
    typer.run(main)
