"""Decide whether one part of the context answers the question."""

import math
from dataclasses import dataclass, replace

from langchain_core.runnables import RunnableConfig

from faithchain.core.errors import UsageError
from faithchain.core.steps import Steps
from faithchain.judging.calibration import Calibration
from faithchain.judging.decision import Decision
from faithchain.models.protocols import JudgeModel, Scores
from faithchain.prompts.chat import VERDICTS


@dataclass(frozen=True, slots=True)
class Judge:
    """Scores the options, calibrates the score, and applies the threshold."""

    model: JudgeModel
    calibration: Calibration | None = None
    threshold: float | None = None

    def decide(self, decision: Decision, config: RunnableConfig) -> Steps[Decision]:
        """Fill in a decision that so far has only its question and its passages."""
        fitted = self.calibration.models.get(decision.kind) if self.calibration else None
        if decision.kind == "choices":
            decision = yield from self._choose(decision, config)
        if decision.kind == "free_form" or (fitted and "verdict" in fitted.needs):
            scores = yield from self.model.score_answerability(decision.inputs, config)
            decision = with_verdict(decision, scores)
        return self.settle(decision)

    def settle(self, decision: Decision) -> Decision:
        """Apply the calibration and the threshold to the judge's own scores."""
        self.check_method()
        threshold = self.threshold
        if self.calibration and (fitted := self.calibration.models.get(decision.kind)):
            threshold = self.calibration.threshold if threshold is None else threshold
            decision = replace(
                decision, p_idk=fitted.probability(decision.signals), calibrated=True
            )
        if threshold is None or decision.p_idk is None:
            return decision
        return replace(decision, declines=decision.p_idk > threshold)

    def check_method(self) -> None:
        """A server may show only in its first reply that it gives no probabilities."""
        if self.model.method == "text" and (self.calibration or self.threshold is not None):
            setting = "calibration" if self.calibration else "threshold"
            raise UsageError(
                f"{self.model.name} gives no probabilities, so {setting!r} cannot be applied. "
                'Leave it out, or use judge="local" or a model with log-probabilities.'
            )

    def _choose(self, decision: Decision, config: RunnableConfig) -> Steps[Decision]:
        scores = yield from self.model.score_choices(decision.inputs, config)
        declines = scores.best == len(decision.inputs.item.options) - 1
        decision = replace(decision.with_choice(scores), declines=declines)
        decision = replace(decision, checker=None if decision.narrowed else scores.checker)
        if scores.probabilities is None:
            return decision
        p_idk = scores.probabilities[-1]
        return replace(decision, p_idk=p_idk, signals={"option": logit(p_idk)})


def with_verdict(decision: Decision, scores: Scores) -> Decision:
    """Take in whether the passages answer. Where there are choices, that is only a signal."""
    verdict, p_idk = VERDICTS[scores.best], None
    if scores.probabilities is not None:
        p_idk = scores.probabilities[-1]
        decision = replace(decision, signals={**decision.signals, "verdict": logit(p_idk)})
    if decision.kind == "choices":
        return decision
    return replace(
        decision,
        inputs=replace(decision.inputs, is_social=verdict == "Chat"),
        declines=verdict == "No" if p_idk is None else p_idk > 0.5,
        p_idk=p_idk,
        option_mass=scores.mass,
        # The writer may get more of the context than the judge has read.
        checker=None if decision.narrowed else scores.checker,
        begun=scores.begun,
    )


def logit(probability: float) -> float:
    # A server's top tokens say nothing about odds longer than these.
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
