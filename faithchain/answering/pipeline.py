"""The path from a question to its `Answer`: decide, write, finish.

`decide` runs before anything is written, and `finish` on what was written. Every way in calls
these two. Only the step between them differs: in an agent, the agent's own model call writes.
If the check withholds the answer, `finish` has it written once more.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableConfig

from faithchain.answering.abstention import OnAbstain, announce, handle_abstention
from faithchain.answering.draft import Draft, OnUnsupported
from faithchain.answering.narrowing import fits, part_to_write_from, parts_to_read
from faithchain.core.answer import Answer
from faithchain.core.errors import UsageError
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.core.streams import Relay, hidden
from faithchain.judging.answerability import Judge, with_verdict
from faithchain.judging.decision import Decision
from faithchain.judging.support import SupportCheck
from faithchain.models.protocols import LanguageModel, LatinReader, Model, OnPiece, Reply, Server
from faithchain.prompts import app
from faithchain.prompts.chat import with_verdict_first
from faithchain.prompts.choices import in_fixed_order
from faithchain.prompts.input import Prompt, PromptInput
from faithchain.prompts.narrator import narrator_remover
from faithchain.prompts.phrases import part_read_note, refusal_for
from faithchain.prompts.template import Demonstration, OpinionPromptTemplate

_LEAST_CONTEXT_TOKENS = 64


@dataclass(frozen=True, slots=True)
class Pipeline:
    """A writer, a judge and the app's settings.

    Attributes:
        parse: The app's output parser. Text is not withheld from a field that it needs.
    """

    writer: LanguageModel
    judge: Judge
    template: OpinionPromptTemplate
    app_prompt: BasePromptTemplate[Any] | None = None
    on_abstain: OnAbstain = "refuse"
    on_unsupported: OnUnsupported = "withhold"
    parse: Callable[[str], Any] | None = None

    def answer(self, question: Question, config: RunnableConfig, *, stream: bool) -> Steps[Answer]:
        """Run the whole path. With `stream`, also put out the `Answer` as it grows."""
        question = self.surround(question)
        relay = Relay(config)
        is_watched = stream or relay.is_watched
        decision = yield from self._decide_as_it_writes(question, config, stream=is_watched)
        decision = decision or (yield from self.decide(question, config))
        draft = self.start_draft(decision, config)

        def on_piece(piece: str) -> Steps[None]:
            if (yield from draft.add(piece)):
                yield from relay.show(draft.text)
                if stream:
                    yield self._describe(decision, draft)

        reply = None
        if self.needs_reply(decision):
            is_live = is_watched and not decision.declines
            reply = yield from self.write(decision, config, on_piece if is_live else None)
        answer = yield from self.finish(decision, draft, reply, config)
        if relay.is_watched:
            yield from relay.close(AIMessage(answer.text, id=relay.message_id))
        return answer

    def surround(self, question: Question) -> Question:
        """Note the app's own words, whose names the narrator must not share."""
        own_words = app.own_words(self.app_prompt, question) if self.app_prompt else ""
        return replace(question, surroundings=f"{own_words}{self.template.system or ''}")

    def decide(self, question: Question, config: RunnableConfig) -> Steps[Decision]:
        """Have the judge say whether the passages answer, and pick what the writer will read."""
        if not question.passages:
            return (yield from self._decide_without_context(question, config))
        if question.choices and not self.template.literal:
            question = replace(question, choices=in_fixed_order(question.choices))
        examples = yield from self.template.select_examples(question)
        judge = self.judge
        decision = yield from self._ask(judge, question, examples, config)
        is_unread = isinstance(judge.model, LatinReader) and not judge.model.reads(decision.inputs)
        if is_unread and not decision.inputs.is_social:
            judge = Judge(self.writer)
            decision = yield from self._ask(judge, question, examples, config)
            decision = replace(decision, checker=None)
        if not self.needs_reply(decision):
            return decision
        decision = yield from self._fit_to_writer(decision, examples)
        if question.choices and judge.model is not self.writer:
            scores = yield from self.writer.score_choices(decision.inputs, hidden(config))
            decision = decision.with_choice(scores)
        return decision

    def needs_reply(self, decision: Decision) -> bool:
        return not decision.declines or self.on_abstain == "record"

    def write(
        self, decision: Decision, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        if decision.choice:
            return Reply(decision.choice)
        if decision.begun:
            return (yield from decision.begun.finish(on_piece))
        prompt = self._prompt(self.writer, decision.question, decision.inputs)
        return (yield from self.writer.write(prompt, hidden(config), on_piece))

    def start_draft(self, decision: Decision, config: RunnableConfig) -> Draft:
        inputs = decision.inputs
        checker = decision.checker or self.judge.model
        check = SupportCheck(checker, decision.question, decision.passages, hidden(config), inputs)
        # A trial under on_abstain="record" must not leave the app's user without a reply.
        withholds = self.on_unsupported == "withhold" and self.on_abstain != "record"
        thinks = isinstance(self.writer, Server) and self.writer.thinks_untagged
        return Draft(
            check,
            withholds=withholds,
            tidy=narrator_remover(inputs),
            parse=self.parse,
            in_reasoning=thinks and not decision.begun,
        )

    def finish(
        self, decision: Decision, draft: Draft, reply: Reply | None, config: RunnableConfig
    ) -> Steps[Answer]:
        """Check the reply and make the `Answer`, or else do what the app chose for abstentions."""
        question = decision.question
        if reply:
            yield from (
                draft.close_with_choice(reply.text) if decision.choice else draft.close(reply)
            )
            draft = yield from self._try_again(decision, draft, reply, config)
        # A greeting needs no answer: whatever is left of the reply to it will do.
        has_answer = bool(draft.text) if decision.inputs.is_social else not draft.is_refusal
        if has_answer and decision.is_partial:
            draft.add_note(part_read_note(question.text))
        answer = self._describe(decision, draft)
        if decision.declines or not has_answer:
            refusal = refusal_for(question.text, self.template.refusal)
            answer = yield from handle_abstention(
                self.on_abstain, answer, refusal, question, config, has_answer=has_answer
            )
        yield from announce(answer, config)
        return answer

    def _try_again(
        self, decision: Decision, first: Draft, reply: Reply, config: RunnableConfig
    ) -> Steps[Draft]:
        """The passages answer, so a withheld answer is written once more, from those it missed.

        Nothing of the first has been shown, since a stream starts with a sentence that answers.
        """
        inputs, writer = decision.inputs, self.writer
        # Only the agent itself can write an agent's structured response.
        can_write = not reply.parse or (isinstance(writer, Server) and writer.is_structured)
        if inputs.is_social or not (can_write and (missed := first.missed_passages())):
            return first
        item = replace(inputs.item, context=decision.question.lay_out(missed))
        inputs = replace(inputs, item=item, is_second_try=True)
        decision = replace(decision, begun=None)
        second = self.start_draft(decision, config)
        yield from second.close((yield from self.write(replace(decision, inputs=inputs), config)))
        second.add_withheld(first)
        return second

    def _decide_as_it_writes(
        self, question: Question, config: RunnableConfig, *, stream: bool
    ) -> Steps[Decision | None]:
        """Have a server that judges for itself open its answer with the verdict, to save a call.

        Return `None` where that cannot be done. A calibration holds only for a verdict asked apart.
        """
        server, template = self.writer, self.template
        is_plain = not (question.choices or template.literal or template.example_selector)
        if not (is_plain and question.passages and self.judge.model is server):
            return None
        if self.judge.calibration or not (isinstance(server, Server) and server.opens_with_verdict):
            return None
        if not fits(question, server, self._make_room(server, question, [])[1]):
            return None
        inputs = template.build_input(question, question.lay_out(question.passages))
        prompt = with_verdict_first(
            self._prompt(server, question, replace(inputs, may_be_social=True))
        )
        if not (
            prompt and (scores := (yield from server.begin(prompt, hidden(config), stream=stream)))
        ):
            return None
        assert scores.begun
        decision = with_verdict(Decision(question, question.passages, inputs), scores)
        decision = self.judge.settle(decision)
        if scores.begun.has_answer and self.needs_reply(decision):
            return decision
        yield from scores.begun.stop()
        return replace(decision, begun=None)

    def _ask(
        self,
        judge: Judge,
        question: Question,
        examples: Sequence[Demonstration],
        config: RunnableConfig,
    ) -> Steps[Decision]:
        """Have a judge read the parts of the context until one answers."""
        shown, budget = self._make_room(judge.model, question, examples)
        decisions = []
        for part in (yield from parts_to_read(question, judge.model, budget)):
            inputs = self.template.build_input(question, question.lay_out(part), shown)
            decision = yield from judge.decide(Decision(question, part, inputs), hidden(config))
            decisions.append(decision)
            # A threshold must not change which part is read, or its error bound would not hold.
            if not ((decision.p_idk or 0) > 0.5 if decision.calibrated else decision.declines):
                break
        return min(decisions, key=lambda each: (each.declines, each.p_idk or 0))

    def _decide_without_context(
        self, question: Question, config: RunnableConfig
    ) -> Steps[Decision]:
        """Only a greeting can get a reply. A server is not paid to find out if this is one."""
        empty = Decision(question, [], self.template.build_input(question, ""), declines=True)
        if question.choices or isinstance(self.judge.model, Server):
            return empty
        decision = yield from self._ask(self.judge, question, [], config)
        return decision if decision.inputs.is_social else empty

    def _fit_to_writer(
        self, decision: Decision, examples: Sequence[Demonstration]
    ) -> Steps[Decision]:
        question, is_social = decision.question, decision.inputs.is_social
        if self.judge.model is self.writer and not decision.narrowed and not self.app_prompt:
            return decision
        shown, budget = self._make_room(self.writer, question, examples)
        part, is_partial = yield from part_to_write_from(
            question, decision.passages, self.writer, budget
        )
        inputs = self.template.build_input(question, question.lay_out(part), shown)
        return replace(
            decision,
            passages=part,
            inputs=replace(inputs, is_social=is_social),
            is_partial=is_partial and not (is_social or question.choices),
        )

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
            return app.render(self.app_prompt, inputs, question)
        return model.render(inputs)

    def _describe(self, decision: Decision, draft: Draft) -> Answer:
        cited = [evidence for claim in draft.claims for evidence in claim.evidence]
        return Answer(
            text=draft.text,
            abstained=False,
            claims=draft.claims,
            withheld=draft.withheld,
            evidence=[*{(each.document, each.start): each for each in cited}.values()],
            parsed=draft.parsed,
            p_idk=decision.p_idk,
            calibrated=decision.calibrated,
            choices=decision.choices,
            method=self.judge.model.method,
            option_mass=decision.option_mass,
            narrowed=decision.narrowed,
            truncated=draft.is_cut,
        )
