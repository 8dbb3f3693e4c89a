"""The sentences of a context, indexed once for all the sentences of a reply."""

from collections.abc import Iterator, Sequence

from faithchain.core.question import Passage
from faithchain.text.ranking import best_first, word_scores
from faithchain.text.tables import as_statement
from faithchain.text.words import terms


class Sources:
    """What a reply can cite.

    Attributes:
        terms: The words of each sentence.
        words: The words of them all.
        folded: Their whole text, in lower case.
    """

    def __init__(self, sentences: Sequence[Passage]) -> None:
        self.sentences = sentences
        self.terms = [terms(each.readable) for each in sentences]
        self.words = set[str]().union(*self.terms)
        self.folded = "\n".join(each.readable for each in sentences).casefold()

    def ranked(self, claim: str, question: str) -> list[int]:
        """The sentences' positions, by the words they share with a claim and its question."""
        scores = (word_scores(terms(each), self.terms) for each in (claim, question))
        return best_first([stated + asked / 3 for stated, asked in zip(*scores, strict=True)])

    def neighbours(self, index: int) -> list[int]:
        sentences = self.sentences
        beside = [each for each in (index - 1, index + 1) if 0 <= each < len(sentences)]
        return [each for each in beside if sentences[each].document == sentences[index].document]


def with_titles(sentences: Sequence[Passage]) -> Iterator[tuple[str, str]]:
    """Yield each sentence as prose, after its title where that has changed."""
    last = ""
    for each in sentences:
        above, _, rule = each.header.rpartition("\n")
        title, text = each.header, each.text
        if rule == "|---|":
            title, _, names = above.rpartition("\n")
            text = as_statement(names, text)
        lead, last = f"{title.rstrip(':')}:" * (title not in ("", last)), title
        yield lead, f"{text}." if text[-1].isalnum() else text
