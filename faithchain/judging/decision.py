"""The outcome of the pipeline's first half."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from faithchain.core.answer import Evidence
from faithchain.core.question import Passage, Question
from faithchain.models.protocols import Scores
from faithchain.prompts.input import PromptInput


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether to answer a question, and from which passages.

    Attributes:
        passages: The whole context, or the part of it that is read.
        inputs: What the prompts for those passages are made from.
        choice: The best of the question's choices, other than the refusal.
        signals: The numbers that a calibration turns into `p_idk`.
    """

    question: Question
    passages: Sequence[Passage]
    inputs: PromptInput
    declines: bool
    p_idk: float | None = None
    calibrated: bool = False
    option_mass: float | None = None
    choice: str | None = None
    choices: dict[str, float] | None = None
    quotes: Sequence[Evidence] = ()
    signals: Mapping[str, float] = field(default_factory=dict)

    @property
    def narrowed(self) -> bool:
        return [*self.passages] != [*self.question.passages]

    def with_choice(self, scores: Scores) -> Self:
        """Take the choice from a model's scores for the options."""
        options = self.inputs.item.options
        if scores.probabilities is None:
            declines = self.declines or scores.best == len(options) - 1
            return replace(self, declines=declines, choice=options[scores.best], choices=None)
        *answers, _ = scores.probabilities
        return replace(
            self,
            choice=options[answers.index(max(answers))],
            choices=dict(zip(options, scores.probabilities, strict=True)),
            option_mass=scores.mass,
        )
