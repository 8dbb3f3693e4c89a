"""Decide whether one part of the context answers the question."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.runnables import RunnableConfig

from faithchain.core import steps
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.judging.calibration import Calibration, Logistic, QuestionKind
from faithchain.judging.decision import Decision
from faithchain.judging.signals import (
    OPINIONS,
    Signals,
    logit,
    relevance,
    second_opinion,
    word_signals,
)
from faithchain.models.protocols import JudgeModel, Reranker
from faithchain.prompts.input import PromptInput
from faithchain.text.quotes import find_quotes

# Below this, an uncalibrated model is taken at its word. Models in process are small, and a low
# score from them means less.
_SURE = {"exact": 0.005, "top_logprobs": 0.1}


@dataclass(frozen=True, slots=True)
class Judge:
    """Scores the options, calibrates the score, and applies the threshold."""

    model: JudgeModel
    calibration: Calibration | None
    threshold: float | None

    def decide(
        self,
        question: Question,
        passages: Sequence[Passage],
        inputs: PromptInput,
        config: RunnableConfig,
    ) -> Steps[Decision]:
        model = self._model_for(question, inputs)
        decision = Decision(question, passages, inputs, declines=False)
        if question.choices:
            decision = yield from self._choose(decision, config)
        elif not model or "verdict" in model.needs:
            decision = yield from self._score(decision, config)
        if self.calibration and model:
            signals = yield from self.signals(question, decision, config, model.needs)
            p_idk = model.probability(signals)
            threshold = self.calibration.threshold if self.threshold is None else self.threshold
            return replace(
                decision, declines=p_idk > threshold, p_idk=p_idk, calibrated=True, signals=signals
            )
        if decision.p_idk is None:
            return decision
        if self.threshold is not None:
            return replace(decision, declines=decision.p_idk > self.threshold)
        if decision.p_idk <= _SURE[self.model.method]:
            return decision
        words = word_signals(question, inputs.item.context, decision.choice)
        return replace(decision, declines=_declines_uncalibrated(decision, words))

    def _model_for(self, question: Question, inputs: PromptInput) -> Logistic | None:
        kind: QuestionKind = "choices" if question.choices else "free_form"
        model = self.calibration.models.get(kind) if self.calibration else None
        # A calibration says nothing of a script that its second model cannot read.
        opinions = OPINIONS & model.needs if model else set()
        return model if all(self._checker(each, inputs) for each in opinions) else None

    def _checker(self, opinion: str, inputs: PromptInput) -> Any:
        return self.model.checker(opinion, inputs) if hasattr(self.model, "checker") else None

    def _score(self, decision: Decision, config: RunnableConfig) -> Steps[Decision]:
        scores = yield from self.model.score_answerability(decision.inputs, config)
        if scores.probabilities is None:
            # A quote that is not in the context came from the model's memory.
            quotes = find_quotes(scores.quotes, decision.passages)
            return replace(decision, declines=not quotes, quotes=quotes)
        p_idk = scores.probabilities[-1]
        return replace(
            decision,
            declines=p_idk > 0.5,
            p_idk=p_idk,
            option_mass=scores.mass,
            signals={"verdict": logit(p_idk)},
        )

    def _choose(self, decision: Decision, config: RunnableConfig) -> Steps[Decision]:
        scores = yield from self.model.score_choices(decision.inputs, config)
        declines = scores.best == len(decision.inputs.item.options) - 1
        decision = replace(decision.with_choice(scores), declines=declines)
        if scores.probabilities is None:
            return decision
        p_idk = scores.probabilities[-1]
        return replace(decision, p_idk=p_idk, signals={"option": logit(p_idk)})

    def signals(
        self, question: Question, decision: Decision, config: RunnableConfig, wanted: Set[str]
    ) -> Steps[Signals]:
        """Add to the decision's signals. Those that take a model's time come only if wanted."""
        inputs, missing = decision.inputs, wanted - decision.signals.keys()
        read = replace(question, passages=decision.passages)
        signals = {**decision.signals} | word_signals(
            question, inputs.item.context, decision.choice
        )
        if "verdict" in missing:
            signals |= (yield from self._score(decision, config)).signals
        if "relevance" in missing and isinstance(self.model, Reranker):
            reranker = self.model
            signals["relevance"] = yield from steps.compute(lambda: relevance(reranker, read))
        for opinion in sorted(OPINIONS & missing):
            if checker := self._checker(opinion, inputs):
                signals[opinion] = yield from second_opinion(checker, read, inputs, config)
        return signals


def _declines_uncalibrated(decision: Decision, words: Signals) -> bool:
    """The rule for a model with no calibration, whose raw score may be stuck low or be a coin toss.

    It declines if the context lacks most of the question's or the chosen option's words. A bare
    majority for "No" is overruled if the context has nearly all of the question's.
    """
    if min(words.values()) < 0.5:
        return True
    toss_up = not decision.choice and (decision.p_idk or 0) <= 0.65
    return decision.declines and not (toss_up and words["coverage"] >= 0.8)
