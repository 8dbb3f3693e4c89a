"""Rank texts by the words that they share with a query, rare words counting most."""

import math
from collections import Counter
from collections.abc import Sequence, Set


def word_weights(wanted: Set[str], texts: Sequence[Set[str]]) -> dict[str, float]:
    """The weight of each wanted term that some text holds. The weights add up to 1."""
    counts = Counter(term for text in texts for term in wanted & text)
    weights = {term: math.log(1 + len(texts) / count) for term, count in counts.items()}
    total = math.fsum(weights.values())
    return {term: weight / total for term, weight in weights.items()}


def word_scores(wanted: Set[str], texts: Sequence[Set[str]]) -> list[float]:
    """For each text, from 0 to 1, the weighted share of the wanted terms that it holds."""
    weights = word_weights(wanted, texts)
    return [math.fsum(weights[term] for term in wanted & text) for text in texts]


def best_first(scores: Sequence[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda index: -scores[index])
