"""Read one sentence of a reply against the sentences of the context that bear on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from faithchain.core.question import Passage
from faithchain.models.local.embedded.checkpoints import DEBERTA
from faithchain.models.local.embedded.encoders import DebertaEncoder
from faithchain.models.local.embedded.premise import select_premise
from faithchain.models.local.linear import best_device
from faithchain.text.prose import spell_out_signs
from faithchain.text.ranking import word_scores
from faithchain.text.sources import Sources, with_titles
from faithchain.text.words import terms

_LAYERS = (14, 20, 22)
OVERLAP_FEATURES = 8
_WORDS_WEIGHT = 4  # two inputs among 700 would otherwise be penalised away
_PREMISE_TOKENS = 170
_LEAD_TOKENS = 32  # of the question, and of the reply so far
# The vocabulary fuses these signs with a digit, and would read "€175" as "€1" and "75".
_FUSED_SIGN = re.compile(r"([£€])(?=\d)")
_LITERAL = re.compile(r"--?[A-Za-z][\w-]*|[\w.,:/@=-]*\d[\w.,:/@=-]*\w|\d|\w+[_./@][\w./@-]*\w")


@dataclass(frozen=True)
class ClaimFeatures:
    """What the heads are fitted on.

    Attributes:
        features: The mean states of the sentence's tokens, and then how many of its words,
            numbers and identifiers the context lacks.
        pointers: For each sentence of `premise`, the share of each attention head's look that goes
            to it, and then the shares of the claim's and the question's words that it holds.
        news: The claim's words that are not the question's.
    """

    premise: Sequence[Passage]
    features: torch.Tensor
    pointers: torch.Tensor
    news: set[str]


class ClaimReader:
    def __init__(self) -> None:
        self._tokenizer = DEBERTA.tokenizer()
        self._start, self._end = self._tokenizer.encode("").ids  # [CLS] and [SEP]

    @cached_property
    def encoder(self) -> DebertaEncoder:
        return DebertaEncoder(DEBERTA.weights(), max(_LAYERS), best_device())

    def encode(self, text: str) -> list[int]:
        text = _FUSED_SIGN.sub(r"\1 ", spell_out_signs(text))
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def read(self, claim: str, before: str, question: str, sources: Sources) -> ClaimFeatures:
        """The question and the reply so far stand with the claim, so they cannot support it."""
        stated = self.encode(claim) or [self._end]
        budget = max(_PREMISE_TOKENS, 2 * len(stated))
        premise = select_premise(
            sources, claim, question, budget, lambda text: len(self.encode(text))
        )
        tokens, owners = [self._start], [-1]
        for index, (lead, text) in enumerate(with_titles(premise)):
            tokens += self.encode(lead)
            owners += [-1] * (len(tokens) - len(owners))
            tokens += self.encode(text)
            owners += [index] * (len(tokens) - len(owners))
        asked = self.encode(question)[-_LEAD_TOKENS:]
        tokens += [self._end, *asked, *self.encode(before)[-_LEAD_TOKENS:], *stated, self._end]
        claim_rows = slice(-len(stated) - 1, -1)
        question_rows = slice(len(owners), len(owners) + len(asked) + 1)
        belongs = (torch.tensor(owners)[:, None] == torch.arange(len(premise))).float()
        states, looks = [], []
        for depth, (layer, attention) in enumerate(self.encoder.read(tokens), 1):
            looks += [
                attention[:, rows, : len(owners)].mean(1) for rows in (claim_rows, question_rows)
            ]
            if depth in _LAYERS:
                states.append(layer[claim_rows].mean(0).cpu())
        features = torch.cat([*states, _overlap(claim, question, sources, premise)])
        pointers = _pointers(claim, question, premise, torch.cat(looks).cpu() @ belongs)
        return ClaimFeatures(premise, features, pointers, terms(claim) - terms(question))


def _pointers(
    claim: str, question: str, premise: Sequence[Passage], attention: torch.Tensor
) -> torch.Tensor:
    words = [terms(each.readable) for each in premise]
    shared = torch.tensor([word_scores(terms(text), words) for text in (claim, question)])
    return torch.cat(
        [attention / (attention.sum(1, keepdim=True) + 1e-9), _WORDS_WEIGHT * shared]
    ).T


def _overlap(
    claim: str, question: str, sources: Sources, premise: Sequence[Passage]
) -> torch.Tensor:
    words, literals = terms(claim), set(_LITERAL.findall(claim.casefold()))
    unseen = words - sources.words
    missing = [
        (unseen, words),
        (unseen - terms(question), words),
        (words - terms(" ".join(each.readable for each in premise)), words),
        ({each for each in literals if each not in sources.folded}, literals),
    ]
    counts = torch.tensor([[len(lacking), len(among)] for lacking, among in missing])
    return torch.cat([counts[:, 0] / counts[:, 1].clamp(min=1), counts[:, 0].log1p()])
