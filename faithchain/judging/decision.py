"""The outcome of the pipeline's first half."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from faithchain.core.question import Passage, Question
from faithchain.judging.calibration import QuestionKind
from faithchain.models.protocols import BegunReply, Scores, SupportScorer
from faithchain.prompts.input import PromptInput


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether to answer a question, and from which passages.

    Attributes:
        passages: The whole context, or the part of it that is read.
        inputs: What the prompts for those passages are made from.
        choice: The best of the question's choices, other than the refusal.
        is_partial: Whether passages as relevant as those read had to be left unread.
        signals: The numbers that a calibration turns into `p_idk`.
        checker, begun: What the judge's call left for the next steps. See `Scores`.
    """

    question: Question
    passages: Sequence[Passage]
    inputs: PromptInput
    declines: bool = False
    p_idk: float | None = None
    calibrated: bool = False
    option_mass: float | None = None
    choice: str | None = None
    choices: dict[str, float] | None = None
    is_partial: bool = False
    signals: Mapping[str, float] = field(default_factory=dict)
    checker: SupportScorer | None = None
    begun: BegunReply | None = None

    @property
    def kind(self) -> QuestionKind:
        return "choices" if self.question.choices else "free_form"

    @property
    def narrowed(self) -> bool:
        return [*self.passages] != [*self.question.passages]

    def with_choice(self, scores: Scores) -> Self:
        """Take the choice from a model's scores. The judge's, if there are any, count as well."""
        options = self.inputs.item.options
        if scores.probabilities is None:
            declines = self.declines or scores.best == len(options) - 1
            return replace(self, declines=declines, choice=options[scores.best], choices=None)
        *answers, p_idk = scores.probabilities
        if self.choices:
            *judged, p_idk = self.choices.values()
            joint = [first * second + 1e-30 for first, second in zip(answers, judged, strict=True)]
            answers = [(1 - p_idk) * each / sum(joint) for each in joint]
        return replace(
            self,
            choice=options[answers.index(max(answers))],
            choices=dict(zip(options, [*answers, p_idk], strict=True)),
            option_mass=scores.mass,
        )
