"""The encoders' features for labelled turns and sentences, computed once and kept on disk."""

from torch import Tensor

from evals.cache import cached
from evals.judge import claims
from faithchain.answering.narrowing import parts_to_read
from faithchain.core import steps
from faithchain.core.question import Question
from faithchain.models.local.embedded.claim_reader import ClaimFeatures
from faithchain.models.local.embedded.judge import embedded_judge
from faithchain.text.chunks import into_sentences
from faithchain.text.sources import Sources


def of_turn(question: Question) -> Tensor:
    def read() -> Tensor:
        judge = embedded_judge()
        (part,) = steps.run(parts_to_read(question, judge, judge.window.focus or 0))
        return judge.questions.read(question, question.lay_out(part))

    return cached(read, "turn", question.text, question.history, _texts(question))


def of_claim(claim: claims.Labelled) -> ClaimFeatures:
    question = claim.question
    said = claim.text, claim.before, question.queries[-1]

    def read() -> ClaimFeatures:
        sources = Sources(into_sentences(question, question.passages))
        return embedded_judge().claims.read(*said, sources)

    return cached(read, "claim", *said, _texts(question))


def _texts(question: Question) -> list[str]:
    return [each.text for each in question.passages]
