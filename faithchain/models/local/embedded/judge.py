"""The judge that `judge="local"` names."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise

from langchain_core.runnables import RunnableConfig

from faithchain.core import steps
from faithchain.core.answer import ScoringMethod
from faithchain.core.files import digest
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.models import LOCAL_JUDGE
from faithchain.models.local.embedded.claim_reader import ClaimReader
from faithchain.models.local.embedded.heads import AnswerabilityHead, SupportHead
from faithchain.models.local.embedded.question_reader import QuestionReader
from faithchain.models.local.reranker import rerank
from faithchain.models.protocols import SURE, Scores, Support, Window
from faithchain.prompts.input import Prompt, PromptInput, Request
from faithchain.text.chunks import SENTENCE_TOKENS, into_sentences, pieces
from faithchain.text.language import is_mostly_latin
from faithchain.text.sources import Sources

_SAMPLE = 2000  # characters of the context that show its script


class EmbeddedJudge:
    """Flan-T5's encoder reads the question, and DeBERTa reads each sentence of the reply."""

    name = LOCAL_JUDGE
    method: ScoringMethod = "exact"
    concurrency = 1

    def __init__(self) -> None:
        self.questions = QuestionReader()
        self.claims = ClaimReader()
        self.window = Window(2048, 0, 416, lambda text: len(self.questions.encode(text)))
        # One pass at a time: each uses every core, and the first loads its encoder.
        self._lock = threading.Lock()

    @cached_property
    def answerability_head(self) -> AnswerabilityHead:
        return AnswerabilityHead.shipped()

    @cached_property
    def support_head(self) -> SupportHead:
        return SupportHead.shipped()

    def identity(self) -> str:
        return digest(self.answerability_head.digest(), self.support_head.digest())

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        return f"{inputs.item.context}\n\n{inputs.item.question}"

    def reads(self, inputs: PromptInput) -> bool:
        return is_mostly_latin(inputs.item.question) and is_mostly_latin(inputs.item.context)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        return rerank(query, texts)

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        def score() -> Scores:
            question = Question(inputs.item.question, [], history=inputs.history)
            with self._lock:
                features = self.questions.read(question, inputs.item.context)
            return Scores.from_weights(self.answerability_head.probabilities(features), None)

        return steps.compute(score)

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        """Each choice is checked as if it were the reply."""

        def score() -> Scores:
            question = Question(inputs.item.question, [], history=inputs.history)
            sources = Sources(into_sentences(question, [Passage(inputs.item.context, 0, {})]))
            choices = inputs.item.options[:-1]
            return with_refusal([self._check(question, sources, "", each) for each in choices])

        return steps.compute(score)

    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        found = []
        for earlier, sentence in pairwise([before, *sentences]):
            check = partial(self._check, question, sources, earlier, sentence)
            support = yield from steps.compute(check)
            if not (is_mostly_latin(sentence) and is_mostly_latin(sources.folded[:_SAMPLE])):
                # In another script it doubts many true sentences, so only a gross fault is sure.
                is_sure = (support.probability or 0) < 1 - SURE
                support = replace(support, is_sure=is_sure, probability=None)
            found.append(support)
        return found

    def _check(self, question: Question, sources: Sources, before: str, sentence: str) -> Support:
        """A long sentence or block of code is read in pieces, and is as good as its worst."""
        texts = [sentence[a:b] for a, b, _ in pieces(sentence, 0, len(sentence), SENTENCE_TOKENS)]
        found = []
        for earlier, text in pairwise([before, *texts]):
            with self._lock:
                features = self.claims.read(text, earlier, question.queries[-1], sources)
            found.append(self.support_head.support(features))
        worst = min(found, key=lambda each: (not each.is_unsupported, each.probability))
        if worst.is_unsupported or len(found) == 1:
            return worst
        cited = {(s.document, s.offset): s for each in found for s in each.sources}
        if not cited:
            return worst
        answers = any(each.answers for each in found)
        return replace(worst, verdict="supported", answers=answers, sources=[*cited.values()])


def with_refusal(choices: Sequence[Support]) -> Scores:
    """The refusal weighs as much as the best choice falls short."""
    weights = [each.probability or 0 for each in choices]
    return Scores.from_weights([*weights, 1 - max(weights)], None)


@cache
def embedded_judge() -> EmbeddedJudge:
    """The one instance of a process. Its weights load on first use."""
    return EmbeddedJudge()
