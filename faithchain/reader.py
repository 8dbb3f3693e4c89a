"""The one path from a question to its `Answer`: decide, write, conclude."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableConfig

from faithchain import steps
from faithchain.abstention.calibration import Calibration
from faithchain.abstention.judge import Finding, Judge
from faithchain.abstention.policy import OnAbstain, announce, handle_abstention
from faithchain.answer import Answer
from faithchain.backends.base import Backend
from faithchain.errors import UsageError
from faithchain.evidence import MOST_QUOTES, find_support
from faithchain.prompts import app
from faithchain.prompts.choices import in_fixed_order
from faithchain.prompts.refusals import refusal_for
from faithchain.prompts.scene import Prompt, Scene
from faithchain.prompts.template import Example, OpinionPromptTemplate
from faithchain.question import Question
from faithchain.reading import parts_to_read
from faithchain.screen import Screen
from faithchain.steps import Steps

_LEAST_CONTEXT_TOKENS = 64
_NOSTREAM = "nostream"  # LangGraph's tag for calls that stay out of the user's stream


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether to answer, and from what. There is no finding if the context is empty."""

    question: Question
    finding: Finding | None = None
    narrowed: bool = False

    @property
    def declines(self) -> bool:
        return self.finding is None or self.finding.declines


@dataclass(frozen=True, slots=True)
class Reader:
    """Fits the context, picks demonstrations, has the judge decide, then answers or abstains."""

    backend: Backend
    template: OpinionPromptTemplate
    judge: Judge
    app_prompt: BasePromptTemplate[Any] | None = None

    def with_calibration(self, calibration: Calibration | None, threshold: float | None) -> Self:
        return replace(self, judge=Judge(self.backend, calibration, threshold))

    def answer(
        self, question: Question, config: RunnableConfig, on_abstain: OnAbstain, *, stream: bool
    ) -> Steps[Answer]:
        decision = yield from self.decide(question, config)
        text = None
        if not decision.declines:
            opening = self.describe(decision, "", abstained=False) if stream else None
            text = yield from self.write(decision, config, opening)
        answer = self.conclude(decision, text)
        if answer.abstained:
            anyway = self.write(decision, config, None)
            answer = yield from handle_abstention(
                on_abstain, answer, decision.question, config, anyway
            )
        yield from announce(answer, config)
        return answer

    def decide(self, question: Question, config: RunnableConfig) -> Steps[Decision]:
        if not question.passages:
            return Decision(question)
        if question.choices and not self.template.literal:
            question = replace(question, choices=in_fixed_order(question.choices))
        examples = yield from self.template.select_examples(question)
        examples, budget = self._make_room(question, examples)
        parts = yield from parts_to_read(question, self.backend, budget)
        findings = []
        for part in parts:
            scene = self.template.stage(question, question.lay_out(part), examples)
            finding = yield from self.judge.weigh(question, part, scene, muted(config))
            findings.append(finding)
            # A threshold must not change which part is read, or its error bound would not hold.
            if not ((finding.p_idk or 0) > 0.5 if finding.calibrated else finding.declines):
                break
        best = min(findings, key=lambda each: (each.declines, each.p_idk or 0))
        return Decision(question, best, narrowed=[*best.passages] != [*question.passages])

    def write(
        self, decision: Decision, config: RunnableConfig, opening: Answer | None
    ) -> Steps[str | None]:
        """Have the model answer. Given an `opening`, put out copies of it with the text so far."""
        question, finding = decision.question, decision.finding
        if finding and finding.choice:
            return finding.choice
        scene = finding.scene if finding else self.template.stage(question, "")
        screen = Screen(replace(scene, style="base") if self.app_prompt else scene)
        writing = self.backend.write(
            self._answer_prompt(question, scene),
            config if screen.hides_nothing else muted(config),
            stream=opening is not None,
        )

        def so_far(piece: str) -> Answer | None:
            text = screen.release(piece)
            return opening.model_copy(update={"text": text}) if opening and text else None

        return screen.finish((yield from steps.transform(writing, so_far)))

    def conclude(self, decision: Decision, text: str | None) -> Answer:
        """Make the `Answer` that gives `text` with its evidence or, for `None`, the refusal."""
        question, finding = decision.question, decision.finding
        if finding is None or text is None:
            refusal = refusal_for(question.text, self.template.refusal)
            return self.describe(decision, refusal, abstained=True)
        evidence = finding.quotes[:MOST_QUOTES] or find_support(
            text, question.query, finding.passages
        )
        return self.describe(decision, text, abstained=False, evidence=evidence)

    def describe(self, decision: Decision, text: str, **fields: Any) -> Answer:
        if finding := decision.finding:
            fields |= {
                "p_idk": finding.p_idk,
                "calibrated": finding.calibrated,
                "choices": finding.choices,
                "option_mass": finding.mass,
            }
        return Answer(text=text, method=self.backend.method, narrowed=decision.narrowed, **fields)

    def _answer_prompt(self, question: Question, scene: Scene) -> Prompt:
        if self.app_prompt and not question.choices:
            return app.render(self.app_prompt, scene, question.variables)
        return self.backend.render(scene)

    def _make_room(
        self, question: Question, examples: Sequence[Example]
    ) -> tuple[Sequence[Example], int]:
        """Return the demonstrations to show, and the tokens that are left for the context."""
        backend = self.backend
        while True:
            empty = self._answer_prompt(question, self.template.stage(question, "", examples))
            room = backend.room_beside(empty)
            if not examples or room >= backend.window // 3:
                break
            examples = examples[1:]  # the farthest comes first
        if room < _LEAST_CONTEXT_TOKENS:
            raise UsageError(
                f"The question and prompt fill the {backend.window:,} tokens that "
                f"{backend.name} reads, which leaves no room for the context. Shorten them, or "
                "give the model a longer window."
            )
        return examples, min(room, backend.focus or room)


def muted(config: RunnableConfig) -> RunnableConfig:
    return {**config, "tags": [*config.get("tags", []), _NOSTREAM]}
