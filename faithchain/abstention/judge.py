"""Decide whether one part of the context answers the question."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from langchain_core.runnables import RunnableConfig

from faithchain import steps
from faithchain.abstention.calibration import Calibration, Kind, Logistic
from faithchain.abstention.signals import (
    OPINIONS,
    Signals,
    logit,
    relevance,
    second_opinion,
    word_signals,
)
from faithchain.answer import Evidence
from faithchain.backends.base import Backend
from faithchain.evidence import find_quotes
from faithchain.prompts.scene import Scene
from faithchain.question import Passage, Question
from faithchain.steps import Steps

# Below this, an uncalibrated model is taken at its word. Models in process are small, and a low
# score from them means less.
_SURE = {"exact": 0.005, "top_logprobs": 0.1}


@dataclass(frozen=True, slots=True)
class Finding:
    """What the model made of one part of the context."""

    passages: Sequence[Passage]
    scene: Scene
    declines: bool
    p_idk: float | None = None
    calibrated: bool = False
    mass: float | None = None
    choice: str | None = None
    choices: dict[str, float] | None = None
    quotes: Sequence[Evidence] = ()
    signals: Signals = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Judge:
    """Scores the options, calibrates the score, and applies the threshold."""

    backend: Backend
    calibration: Calibration | None
    threshold: float | None

    def weigh(
        self, question: Question, passages: Sequence[Passage], scene: Scene, config: RunnableConfig
    ) -> Steps[Finding]:
        model = self._model_for(question, scene)
        if question.choices:
            finding = yield from self._ask_for_choice(passages, scene, config)
        elif model and "verdict" not in model.needs:
            finding = Finding(passages, scene, declines=False)
        else:
            finding = yield from self._ask_for_verdict(passages, scene, config)
        if self.calibration and model:
            signals = yield from self.signals(question, finding, config, model.needs)
            p_idk = model.probability(signals)
            threshold = self.calibration.threshold if self.threshold is None else self.threshold
            return replace(
                finding, declines=p_idk > threshold, p_idk=p_idk, calibrated=True, signals=signals
            )
        if finding.p_idk is None:
            return finding
        if self.threshold is not None:
            return replace(finding, declines=finding.p_idk > self.threshold)
        if finding.p_idk <= _SURE[self.backend.method]:
            return finding
        words = word_signals(question, scene.turn.context, finding.choice)
        return replace(finding, declines=_declines_uncalibrated(finding, words))

    def _model_for(self, question: Question, scene: Scene) -> Logistic | None:
        kind: Kind = "choices" if question.choices else "free_form"
        model = self.calibration.models.get(kind) if self.calibration else None
        # A calibration says nothing of a script that its second model cannot read.
        opinions = OPINIONS & model.needs if model else set()
        return model if all(self.backend.checker(each, scene) for each in opinions) else None

    def _ask_for_verdict(
        self, passages: Sequence[Passage], scene: Scene, config: RunnableConfig
    ) -> Steps[Finding]:
        verdict = yield from self.backend.judge(scene, config)
        if verdict.p_no is None:
            # A quote that is not in the context came from the model's memory.
            quotes = find_quotes(verdict.quotes, passages)
            return Finding(passages, scene, declines=not quotes, quotes=quotes)
        signals = {"verdict": logit(verdict.p_no)}
        return Finding(
            passages, scene, verdict.p_no > 0.5, verdict.p_no, mass=verdict.mass, signals=signals
        )

    def _ask_for_choice(
        self, passages: Sequence[Passage], scene: Scene, config: RunnableConfig
    ) -> Steps[Finding]:
        options = scene.turn.options
        pick = yield from self.backend.choose(scene, config)
        declines = pick.index == len(options) - 1
        if pick.probabilities is None:
            return Finding(passages, scene, declines, choice=options[pick.index])
        *answers, p_idk = pick.probabilities
        best = answers.index(max(answers))
        return Finding(
            passages,
            scene,
            declines,
            p_idk,
            mass=pick.mass,
            choice=options[best],
            choices=dict(zip(options, pick.probabilities, strict=True)),
            signals={"option": logit(p_idk)},
        )

    def signals(
        self, question: Question, finding: Finding, config: RunnableConfig, wanted: Set[str]
    ) -> Steps[Signals]:
        """Add to the finding's signals. Those that take a model's time come only if wanted."""
        scene, missing = finding.scene, wanted - finding.signals.keys()
        read = replace(question, passages=finding.passages)
        signals = finding.signals | word_signals(question, scene.turn.context, finding.choice)
        if "verdict" in missing:
            signals |= (yield from self._ask_for_verdict(read.passages, scene, config)).signals
        if "relevance" in missing and self.backend.method == "exact":
            signals["relevance"] = yield from steps.compute(lambda: relevance(self.backend, read))
        for opinion in sorted(OPINIONS & missing):
            if checker := self.backend.checker(opinion, scene):
                signals[opinion] = yield from second_opinion(checker, read, scene, config)
        return signals


def _declines_uncalibrated(finding: Finding, words: Signals) -> bool:
    """The rule for a model with no calibration, whose raw score may be stuck low or be a coin toss.

    It declines if the context lacks most of the question's or the chosen option's words. A bare
    majority for "No" is overruled if the context has nearly all of the question's.
    """
    if min(words.values()) < 0.5:
        return True
    toss_up = not finding.choice and (finding.p_idk or 0) <= 0.65
    return finding.declines and not (toss_up and words["coverage"] >= 0.8)
