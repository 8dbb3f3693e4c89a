"""Check the sentences of one reply against the passages that it was written from."""

from collections.abc import Sequence
from functools import cached_property

from langchain_core.runnables import RunnableConfig

from faithchain.core import steps
from faithchain.core.answer import Claim
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.models.protocols import Support, SupportScorer
from faithchain.prompts.input import PromptInput
from faithchain.prompts.phrases import REFUSAL, is_refusal
from faithchain.text.chunks import into_sentences
from faithchain.text.sources import Sources
from faithchain.text.words import WORD, mentions, normalize, terms


class SupportCheck:
    """Asks the judge about each sentence that is not settled without it.

    Args:
        inputs: What the reply's prompt was made from, if faithchain made it.
    """

    def __init__(
        self,
        judge: SupportScorer,
        question: Question,
        passages: Sequence[Passage],
        config: RunnableConfig,
        inputs: PromptInput | None = None,
    ) -> None:
        self._judge = judge
        self._question = question
        self._passages = passages
        self._config = config
        self._refusal = inputs.refusal if inputs else REFUSAL
        self._false_facts = _false_facts(inputs) if inputs else []

    @cached_property
    def _sources(self) -> Sources:
        return Sources(into_sentences(self._question, self._passages))

    def score(self, before: str, sentences: Sequence[str]) -> Steps[list[Support]]:
        """Check sentences that follow one another, after the sentence `before`."""
        settled = [self._settled(each) for each in sentences]
        open_ones = [each for each, found in zip(sentences, settled, strict=True) if not found]
        if not open_ones:
            return [*filter(None, settled)]
        sources = yield from steps.compute(lambda: self._sources)
        scores = yield from self._judge.score_support(
            self._question, sources, before, open_ones, self._config
        )
        judged = iter(scores)
        return [found or next(judged) for found in settled]

    def bearing_on(self, sentence: str, support: Support) -> Sequence[Passage]:
        """The sentences that the judge pointed to, and if they are off the subject, the nearest."""
        sources, asked = self._sources, self._question.queries[-1]
        if any(terms(asked) & terms(each.readable) for each in support.sources):
            return support.sources
        nearest = [sources.ranked(each, asked)[:1] for each in (sentence, asked)]
        return [*support.sources, *(sources.sentences[i] for each in nearest for i in each)]

    def _settled(self, sentence: str) -> Support | None:
        if not WORD.search(sentence):
            return Support("no fact")
        if is_refusal(sentence, self._refusal):
            return Support("declines")
        if any(mentions(sentence, fact) for fact in self._false_facts):
            return Support("unsaid", is_sure=True)
        return None


def as_claim(text: str, support: Support, start: int | None = None) -> Claim:
    """A sentence's `Claim`. One that was withheld has no `start`."""
    states_a_fact = support.verdict == "supported" or support.is_unsupported
    return Claim(
        text=text,
        start=start,
        end=None if start is None else start + len(text),
        supported=not support.is_unsupported if states_a_fact else None,
        contradicted=support.verdict == "contradicted",
        p_supported=support.probability if states_a_fact else None,
        evidence=[each.as_evidence() for each in support.sources if support.verdict == "supported"],
    )


def _false_facts(inputs: PromptInput) -> list[str]:
    """The demonstrations' answers, which are made up, unless this context has them too."""
    own = f"{inputs.item.context}\n{inputs.item.question}"
    return [
        shown.answer
        for shown in inputs.demonstrations
        if normalize(shown.answer) not in {"yes", "no", normalize(inputs.refusal)}
        and not mentions(own, shown.answer)
    ]
