"""How often `max_error` is broken, over random splits of real scored data.

python -m evals.error_bound MODEL [--per-domain N] [--data-dir DIR]

Each split calibrates on two thirds of the examples, as `calibrate` does, and counts the wrong
answers on the last third. The scores are those that `evals.fit_calibrations` keeps.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import typer

from evals.fit_calibrations import observe_dev
from faithchain.evaluation.metrics import wilson
from faithchain.evaluation.task import shuffled
from faithchain.fitting.bound import pick_threshold
from faithchain.fitting.calibrating import Observation, cross_validate, fit_models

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


def main(model: str, per_domain: int = 150, data_dir: Path | None = None) -> None:
    _, domains = observe_dev(model, per_domain, data_dir)
    seen = [each for domain in domains.values() for each in domain]
    trials = [trial(shuffled(seen, seed)) for seed in range(SPLITS)]
    print(f"{model}, {len(seen)} examples, {SPLITS} splits")
    for limit in LIMITS:
        found = [each[limit] for each in trials if limit in each]
        broken = wilson(sum(is_broken for is_broken, _ in found), SPLITS)
        answered = f", answering {mean(share for _, share in found):.0%}" if found else ""
        print(f"  {limit}: broken in {broken}%. A threshold in {len(found)}{answered}")


if __name__ == "__main__":
    typer.run(main)
