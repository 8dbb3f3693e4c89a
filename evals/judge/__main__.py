"""python -m evals.judge DATA_DIR

Writes the heads, the shipped calibration, and evals/results/judge.md. The first run takes about
two hours on one core. It keeps the encoders' features, so that a later one takes a minute.
"""

from collections.abc import Sequence
from pathlib import Path

import typer
from safetensors.torch import save

from evals.cache import RESULTS
from evals.judge import answerability, claims, features, support, turns
from evals.judge.fitting import fold_of
from evals.judge.sources import EVALS
from faithchain import Calibration, OpinionPromptTemplate
from faithchain.fitting.calibrating import Observation, fit_models
from faithchain.judging.answerability import logit
from faithchain.judging.calibration import Logistic, Target
from faithchain.models.local.embedded.judge import embedded_judge, with_refusal
from faithchain.models.protocols import Support

DATA = EVALS.parent / "faithchain" / "data"


def calibration(
    asked: Sequence[tuple[turns.Labelled, float]], said: Sequence[tuple[claims.Labelled, Support]]
) -> Calibration:
    """The verdict is a probability already. For choices, it is weighed with their support."""
    seen = []
    for turn, doubt in asked:
        if turn.dataset == "realtime-qa":
            choices = [found for claim, found in said if claim.source == turn.question.text]
            p_idk = (with_refusal(choices).probabilities or [])[-1]
            signals = {"verdict": logit(doubt), "option": logit(p_idk)}
            is_answered = turn.kind != "unanswerable"
            seen.append(Observation("choices", is_answered, signals, p_idk, False, False, None))
    as_it_is = Logistic(weights={"verdict": 1}, intercept=0, examples=len(asked))
    return Calibration(
        fitted_for=Target.of(embedded_judge(), OpinionPromptTemplate()),
        source="the dev data of evals.judge",
        models={"free_form": as_it_is, **fit_models(seen)},
    )


def main(data_dir: Path) -> None:
    asked, said = turns.labelled(data_dir), claims.labelled(data_dir)
    turn_heads = answerability.held_out(asked)
    turn_doubts = [
        turn_heads[answerability.fold(each)].probabilities(features.of_turn(each.question))[-1]
        for each in asked
    ]
    support_head, claim_heads = support.fit_all(said)
    claim_doubts, supports = [], []
    for claim in said:
        head, read = claim_heads[fold_of(claim.source)], features.of_claim(claim)
        found = head.probabilities(read)
        claim_doubts.append(found["contradicted"] + found["unsaid"])
        supports.append(head.support(read))
    for each in (answerability.fit(asked), support_head):
        (DATA / "heads" / f"{each.name}.safetensors").write_bytes(save(each.tensors))
    pairs = [*zip(said, supports, strict=True)]
    calibration([*zip(asked, turn_doubts, strict=True)], pairs).save(DATA / "calibration.json")
    mark, sure = (float(support_head.tensors[name]) for name in ("mark", "sure"))
    lines = [
        "# The embedded judge",
        "\n`python -m evals.judge DATA_DIR`. Percentages with 95% intervals, on held-out folds.",
        "\n## Does the context answer?\n",
        *answerability.report(asked, turn_doubts),
        "\n## Is the sentence supported?\n",
        *support.report(said, claim_doubts, mark, sure),
    ]
    (RESULTS / "judge.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
