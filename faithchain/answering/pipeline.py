"""The path from a question to its `Answer`: decide, write, finish.

`decide` runs before anything is written, and `finish` on what was written. Every way in calls
these two. Only the step between them differs: in an agent, the agent's own model call writes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableConfig

from faithchain.answering.abstention import OnAbstain, announce, handle_abstention
from faithchain.answering.draft import Draft
from faithchain.core.answer import Answer
from faithchain.core.errors import UsageError
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.core.streams import Relay, hidden
from faithchain.judging.answerability import Judge
from faithchain.judging.decision import Decision
from faithchain.judging.narrowing import parts_to_read, widen
from faithchain.models.protocols import LanguageModel, Model, OnPiece, Reply
from faithchain.prompts import app
from faithchain.prompts.choices import in_fixed_order
from faithchain.prompts.input import Prompt, PromptInput
from faithchain.prompts.refusals import refusal_for
from faithchain.prompts.template import Demonstration, OpinionPromptTemplate

_LEAST_CONTEXT_TOKENS = 64


@dataclass(frozen=True, slots=True)
class Pipeline:
    """A writer, a judge and the app's settings."""

    writer: LanguageModel
    judge: Judge
    template: OpinionPromptTemplate
    app_prompt: BasePromptTemplate[Any] | None = None
    on_abstain: OnAbstain = "refuse"

    def answer(self, question: Question, config: RunnableConfig, *, stream: bool) -> Steps[Answer]:
        """Run the whole path. With `stream`, also put out the `Answer` as it grows."""
        decision = yield from self.decide(question, config)
        draft = self.start_draft(decision, config, has_narrator=self.app_prompt is None)
        relay = Relay(config)

        def on_piece(piece: str) -> Steps[None]:
            if (yield from draft.add(piece)):
                yield from relay.show(draft.text)
                if stream:
                    yield self._describe(draft)

        reply = None
        if self.needs_reply(decision):
            is_watched = (stream or relay.is_watched) and not decision.declines
            reply = yield from self.write(decision, config, on_piece if is_watched else None)
        answer = yield from self.finish(draft, reply, config)
        if relay.is_watched:
            yield from relay.close(AIMessage(answer.text, id=relay.message_id))
        return answer

    def decide(self, question: Question, config: RunnableConfig) -> Steps[Decision]:
        """Have the judge say whether the passages answer, and pick what the writer will read."""
        if not question.passages:
            return Decision(question, [], self.template.build_input(question, ""), declines=True)
        if question.choices and not self.template.literal:
            question = replace(question, choices=in_fixed_order(question.choices))
        examples = yield from self.template.select_examples(question)
        shown, budget = self._make_room(self.judge.model, question, examples)
        decisions = []
        for part in (yield from parts_to_read(question, self.judge.model, budget)):
            inputs = self.template.build_input(question, question.lay_out(part), shown)
            decision = yield from self.judge.decide(question, part, inputs, hidden(config))
            decisions.append(decision)
            # A threshold must not change which part is read, or its error bound would not hold.
            if not ((decision.p_idk or 0) > 0.5 if decision.calibrated else decision.declines):
                break
        decision = min(decisions, key=lambda each: (each.declines, each.p_idk or 0))
        if self.judge.model is self.writer:
            return decision
        return (yield from self._hand_to_writer(decision, examples, config))

    def needs_reply(self, decision: Decision) -> bool:
        return not decision.declines or self.on_abstain == "record"

    def write(
        self, decision: Decision, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        if decision.choice:
            return Reply(decision.choice)
        prompt = self._prompt(self.writer, decision.question, decision.inputs)
        return (yield from self.writer.write(prompt, hidden(config), on_piece))

    def start_draft(
        self, decision: Decision, config: RunnableConfig, *, has_narrator: bool
    ) -> Draft:
        """Make the draft that takes a reply. Only a reply to our own prompt has a narrator."""
        return Draft(decision, has_narrator=has_narrator)

    def finish(self, draft: Draft, reply: Reply | None, config: RunnableConfig) -> Steps[Answer]:
        """Check the reply and make the `Answer`, or else do what the app chose for abstentions."""
        decision = draft.decision
        has_answer = reply is not None and (yield from draft.close(reply))
        answer = self._describe(draft)
        if decision.declines or not has_answer:
            refusal = refusal_for(decision.question.text, self.template.refusal)
            answer = yield from handle_abstention(
                self.on_abstain,
                answer.model_copy(update={"text": refusal, "abstained": True, "evidence": []}),
                decision.question,
                config,
                draft.text if has_answer else None,
            )
        yield from announce(answer, config)
        return answer

    def _hand_to_writer(
        self, decision: Decision, examples: Sequence[Demonstration], config: RunnableConfig
    ) -> Steps[Decision]:
        """The writer has a window of its own, and makes the choice where there are choices."""
        if not self.needs_reply(decision):
            return decision
        question = decision.question
        shown, budget = self._make_room(self.writer, question, examples)
        passages = yield from widen(question, decision.passages, self.writer, budget)
        inputs = self.template.build_input(question, question.lay_out(passages), shown)
        decision = replace(decision, passages=passages, inputs=inputs)
        if question.choices:
            scores = yield from self.writer.score_choices(inputs, hidden(config))
            decision = decision.with_choice(scores)
        return decision

    def _make_room(
        self, model: Model, question: Question, examples: Sequence[Demonstration]
    ) -> tuple[Sequence[Demonstration], int]:
        """Return the demonstrations that fit, and the tokens that are left for the context."""
        window = model.window
        while True:
            inputs = self.template.build_input(question, "", examples)
            room = window.room_beside(self._prompt(model, question, inputs))
            if not examples or room >= window.size // 3:
                break
            examples = examples[1:]  # the least similar comes first
        if room < _LEAST_CONTEXT_TOKENS:
            raise UsageError(
                f"The question and prompt fill the {window.size:,} tokens that {model.name} "
                "reads, which leaves no room for the context. Shorten them, or give the model a "
                "longer window."
            )
        return examples, min(room, window.focus or room)

    def _prompt(self, model: Model, question: Question, inputs: PromptInput) -> Prompt:
        if self.app_prompt and model is self.writer and not question.choices:
            return app.render(self.app_prompt, inputs, question.variables)
        return model.render(inputs)

    def _describe(self, draft: Draft) -> Answer:
        decision = draft.decision
        return Answer(
            text=draft.text,
            abstained=False,
            p_idk=decision.p_idk,
            calibrated=decision.calibrated,
            choices=decision.choices,
            evidence=draft.evidence,
            method=self.judge.model.method,
            option_mass=decision.option_mass,
            narrowed=decision.narrowed,
        )
