"""Check an answer on its way out, holding back only what a check could still change."""

from dataclasses import replace

from faithchain.core.answer import Evidence
from faithchain.core.errors import ModelReplyError
from faithchain.core.steps import Steps
from faithchain.judging.decision import Decision
from faithchain.models.protocols import Reply
from faithchain.prompts.input import PromptInput
from faithchain.prompts.narrator import LEAD_IN, remove_narrator
from faithchain.prompts.refusals import is_refusal, may_become_refusal
from faithchain.text.quotes import MOST_QUOTES, find_support
from faithchain.text.reasoning import strip_reasoning
from faithchain.text.words import mentions, normalize, sentence_spans, terms


def answer_in(reply: str) -> str:
    if not (answer := strip_reasoning(reply).strip()):
        raise ModelReplyError("The model's answer was empty. Check its limit on output tokens.")
    return answer


class Draft:
    """A reply on its way to becoming an answer. `text` is the part that may be shown."""

    def __init__(self, decision: Decision, *, has_narrator: bool) -> None:
        self.decision = decision
        self.text = ""
        self.evidence: list[Evidence] = []
        inputs = decision.inputs
        self._filter = OutputFilter(inputs if has_narrator else replace(inputs, style="base"))

    def add(self, piece: str) -> Steps[bool]:
        """Take the next piece of the reply. Return whether `text` grew."""
        yield from ()
        released = self._filter.release(piece)
        self.text = released or self.text
        return bool(released)

    def close(self, reply: Reply) -> Steps[bool]:
        """Take the whole reply. Return whether it holds an answer."""
        yield from ()
        decision = self.decision
        self.text = decision.choice or self._filter.finish(reply.text) or ""
        if self.text and decision.passages:
            self.evidence = [*decision.quotes[:MOST_QUOTES]] or find_support(
                self.text, decision.question.query, decision.passages
            )
        return bool(self.text)


class OutputFilter:
    """Keeps the narrator, a demonstration's fact and a late refusal from reaching the caller."""

    def __init__(self, inputs: PromptInput) -> None:
        self._inputs = inputs
        self._narrator = inputs.narrator if inputs.has_narrator else None
        own = f"{inputs.item.context}\n{inputs.item.question}"
        self._false_facts = [
            shown.answer
            for shown in inputs.demonstrations
            if normalize(shown.answer) not in {"yes", "no", normalize(inputs.refusal)}
            and not mentions(own, shown.answer)
        ]
        self._reply = ""
        self._released = 0

    def release(self, piece: str) -> str | None:
        """Take the next piece of the reply. Return the answer so far, if more of it is now safe."""
        self._reply += piece
        reply = strip_reasoning(self._reply).lstrip()
        if "<think>".startswith(reply):
            return None
        if self._false_facts or (self._narrator and self._narrator in reply):
            return None
        if not self._released and may_become_refusal(reply, self._inputs.refusal):
            return None
        held = LEAD_IN + len(self._narrator) if self._narrator else 0
        safe = reply[: max(len(reply) - held, 0)].rstrip()
        if len(safe) <= self._released:
            return None
        self._released = len(safe)
        return safe

    def finish(self, reply: str) -> str | None:
        """Return the whole answer, or `None` if the reply holds no answer from the context."""
        answer = answer_in(reply)
        if self._narrator:
            answer = remove_narrator(answer, self._narrator).strip()
            if self._narrator in reply and normalize(answer) in {"", "author"}:
                return None
        if is_refusal(answer, self._inputs.refusal) and not self._goes_on_to_answer(answer):
            return None
        return None if any(mentions(answer, fact) for fact in self._false_facts) else answer

    def _goes_on_to_answer(self, reply: str) -> bool:
        """Whether a later sentence is news from the context, which makes this a partial answer.

        One that only describes the text has words of its own, such as "mentions".
        """
        asked, found = terms(self._inputs.item.question), terms(self._inputs.item.context)
        _, *later = (terms(reply[start:end]) for start, end in sentence_spans(reply))
        return any(words - asked and words <= found | asked for words in later)
