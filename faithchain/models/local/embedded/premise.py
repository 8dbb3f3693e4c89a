"""Pick the few sentences of a context that a claim is checked against."""

from collections.abc import Callable

from faithchain.core.question import Passage
from faithchain.models.local.reranker import rerank
from faithchain.text.ranking import word_weights
from faithchain.text.sources import Sources, with_titles
from faithchain.text.words import terms

_SHORTLIST = 10  # sentences that the reranker scores
# Both are added to the reranker's logit.
_NEW_WORDS_BONUS = 12.0  # for holding all of the claim's words that the premise still lacks
_NEIGHBOUR_BONUS = 3.0  # for standing next to a picked sentence, whose "it" this may name


def select_premise(
    sources: Sources, claim: str, question: str, budget: int, count_tokens: Callable[[str], int]
) -> list[Passage]:
    """Return up to `budget` tokens of sentences, in their order in the context."""
    sentences = sources.sentences
    if len(sources.folded) < budget * 6 and count_tokens(sources.folded) <= budget:
        return list(sentences)
    ranked = sources.ranked(claim, question)
    shortlist = ranked[:_SHORTLIST]
    texts = [" ".join(*with_titles([sentences[index]])) for index in shortlist]
    scores = dict(zip(shortlist, rerank(f"{question} {claim}", texts), strict=True))
    least, lacking = min(scores.values()), word_weights(terms(claim), sources.terms)

    def gain(index: int) -> float:
        new = sum(lacking.get(term, 0) for term in sources.terms[index])
        is_neighbour = not picked.isdisjoint(sources.neighbours(index))
        return scores.get(index, least) + _NEW_WORDS_BONUS * new + _NEIGHBOUR_BONUS * is_neighbour

    picked: set[int] = set()
    candidates = set(ranked[: _SHORTLIST * 4])
    while candidates and budget > 0:
        candidates.remove(best := max(sorted(candidates), key=gain))
        is_headed = any(sentences[each].header == sentences[best].header for each in picked)
        lead, text = next(with_titles([sentences[best]]))
        cost = count_tokens(text if is_headed else f"{lead} {text}")
        if cost <= budget or not picked:
            picked.add(best)
            budget -= cost
            lacking = {t: weight for t, weight in lacking.items() if t not in sources.terms[best]}
            candidates |= {*sources.neighbours(best)} - picked
    return [sentences[index] for index in sorted(picked)]
