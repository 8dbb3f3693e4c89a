"""Check an answer on its way out, holding back only what a check could still change."""

from faithchain.backends.base import without_thinking
from faithchain.errors import ModelReplyError
from faithchain.prompts.narrator import LEAD_IN, remove_narrator
from faithchain.prompts.refusals import is_refusal, may_become_refusal
from faithchain.prompts.scene import Scene
from faithchain.words import mentions, normalize, sentence_spans, terms


def read_answer(reply: str) -> str:
    if not (answer := without_thinking(reply).strip()):
        raise ModelReplyError("The model's answer was empty. Check its limit on output tokens.")
    return answer


class Screen:
    """Keeps the narrator, a demonstration's fact and a late refusal from reaching the caller."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._narrator = scene.narrator if scene.has_narrator else None
        own = f"{scene.turn.context}\n{scene.turn.question}"
        self._false_facts = [
            shown.answer
            for shown in scene.demonstrations
            if normalize(shown.answer) not in {"yes", "no", normalize(scene.refusal)}
            and not mentions(own, shown.answer)
        ]
        self._reply = ""
        self._released = 0

    @property
    def hides_nothing(self) -> bool:
        return not self._narrator and not self._false_facts

    def release(self, piece: str) -> str | None:
        """Take the next piece of the reply. Return the answer so far, if more of it is now safe."""
        self._reply += piece
        reply = without_thinking(self._reply).lstrip()
        if "<think>".startswith(reply):
            return None
        if self._false_facts or (self._narrator and self._narrator in reply):
            return None
        if not self._released and may_become_refusal(reply, self._scene.refusal):
            return None
        held = LEAD_IN + len(self._narrator) if self._narrator else 0
        safe = reply[: max(len(reply) - held, 0)].rstrip()
        if len(safe) <= self._released:
            return None
        self._released = len(safe)
        return safe

    def finish(self, reply: str) -> str | None:
        """Return the whole answer, or `None` if the reply holds no answer from the context."""
        answer = read_answer(reply)
        if self._narrator:
            answer = remove_narrator(answer, self._narrator).strip()
            if self._narrator in reply and normalize(answer) in {"", "author"}:
                return None
        if is_refusal(answer, self._scene.refusal) and not self._goes_on_to_answer(answer):
            return None
        return None if any(mentions(answer, fact) for fact in self._false_facts) else answer

    def _goes_on_to_answer(self, reply: str) -> bool:
        """Whether a later sentence is news from the context, which makes this a partial answer.

        One that only describes the text has words of its own, such as "mentions".
        """
        asked, found = terms(self._scene.turn.question), terms(self._scene.turn.context)
        _, *later = (terms(reply[start:end]) for start, end in sentence_spans(reply))
        return any(words - asked and words <= found | asked for words in later)
