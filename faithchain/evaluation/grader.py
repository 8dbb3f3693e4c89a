"""Grade a reply from the text that a user would see, whichever row wrote it."""

from collections.abc import Sequence
from dataclasses import replace

from faithchain.answering.draft import Draft
from faithchain.core import steps
from faithchain.core.files import digest
from faithchain.core.parsing import parse_question
from faithchain.core.question import Passage, Question
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.log import Grade
from faithchain.judging.support import SupportCheck
from faithchain.models.protocols import JudgeModel, Reply


class Grader:
    def __init__(self, judge: JudgeModel) -> None:
        self.judge = judge
        self._identity = judge.identity()

    def key(self, item: Example) -> str:
        return digest(self._identity, item.answers)

    def grade(self, item: Example, reply: str, context: Sequence[str]) -> Grade:
        question = parse_question({**item.as_input(), "context": context, "choices": None})
        draft = Draft(SupportCheck(self.judge, question, question.passages, {}), withholds=False)
        steps.run(draft.close(Reply(reply)))
        states_nothing = all(claim.supported is None for claim in draft.claims)
        gives_answer = not (draft.is_refusal and states_nothing) and any(
            self._gives(question, reply, answer, item.choices) for answer in item.answers
        )
        return Grade(
            grader=self.key(item),
            declines=(draft.is_refusal or states_nothing) and not gives_answer,
            gives_answer=gives_answer,
            claims=draft.claims if question.passages else None,
        )

    def _gives(self, question: Question, reply: str, answer: str, choices: Sequence[str]) -> bool:
        """Whether the reply, taken as the only document, supports the gold answer."""
        if reply == answer or reply in choices:
            return reply == answer
        passages = [Passage(reply, 0, {})]
        check = SupportCheck(self.judge, replace(question, passages=passages), passages, {})
        (support,) = steps.run(check.score("", [answer]))
        # The check marks a sentence on a slight doubt. A grade goes to the likelier side.
        is_likely = support.is_unsupported and (support.probability or 0) > 0.5
        return support.verdict == "supported" or is_likely
