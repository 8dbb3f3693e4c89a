"""The small fitted models that turn the encoders' features into probabilities."""

from dataclasses import dataclass
from importlib.resources import files
from typing import ClassVar, Self, get_args

from safetensors.torch import load
from torch import Tensor

from faithchain.core.files import digest
from faithchain.core.question import Passage
from faithchain.models.local.embedded.claim_reader import ClaimFeatures
from faithchain.models.protocols import Support, Verdict
from faithchain.text.words import terms

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_MOST_CITED = 3
_CITED_SHARE = 0.6  # of the probability of being the source


@dataclass(frozen=True)
class _Head:
    """Named tensors, as `python -m evals.judge` writes them to `faithchain/data/heads`."""

    name: ClassVar[str]
    tensors: dict[str, Tensor]

    @classmethod
    def shipped(cls) -> Self:
        path = files("faithchain") / "data" / "heads" / f"{cls.name}.safetensors"
        return cls(load(path.read_bytes()))

    def digest(self) -> str:
        return digest({name: each.sum().item() for name, each in self.tensors.items()})

    def logits(self, layer: str, features: Tensor) -> Tensor:
        return features @ self.tensors[f"{layer}.weight"].T + self.tensors[f"{layer}.bias"]


class AnswerabilityHead(_Head):
    name = "answerability"

    def probabilities(self, features: Tensor) -> list[float]:
        """One for each of `chat.VERDICTS`."""
        return self.logits("verdict", features).softmax(0).tolist()


class SupportHead(_Head):
    """A sentence is marked above one probability of being unsupported, and sure above another."""

    name = "support"

    def probabilities(self, claim: ClaimFeatures) -> dict[Verdict, float]:
        logits = self.logits("verdict", claim.features) * self.tensors["sharpness"]
        return dict(zip(VERDICTS, logits.softmax(0).tolist(), strict=True))

    def support(self, claim: ClaimFeatures) -> Support:
        found = self.probabilities(claim)
        doubt = found["contradicted"] + found["unsaid"]
        probability = found["supported"] / (found["supported"] + doubt + 1e-9)
        among: list[Verdict] = ["supported", "declines", "no fact"]
        if doubt > self.tensors["mark"]:
            among = ["contradicted", "unsaid"]
        verdict = max(among, key=found.__getitem__)
        if verdict != "supported":
            is_sure = bool(doubt > self.tensors["sure"])
            sources = self._cited(claim) if is_sure else []
            return Support(verdict, is_sure, sources=sources, probability=probability)
        if not claim.premise:
            return Support("unsaid", is_sure=True, probability=0)
        _, answers = self.logits("answers", claim.features).softmax(0).tolist()
        return Support(
            verdict, answers=answers > 0.5, sources=self._cited(claim), probability=probability
        )

    def _cited(self, claim: ClaimFeatures) -> list[Passage]:
        shares, order = (claim.pointers @ self.tensors["source"]).softmax(0).sort(descending=True)
        count = min(int((shares.cumsum(0) < _CITED_SHARE).sum()) + 1, _MOST_CITED)
        cited = order[:count].tolist()
        # An answer that joins two sentences draws the look to the one that echoes the question.
        telling = [i for i in order.tolist() if claim.news & terms(claim.premise[i].readable)]
        if {*cited}.isdisjoint(telling):
            cited += telling[:1]
        # Of sentences with the same words, as under several products, only the likeliest is cited.
        indexes = {claim.premise[index].text: index for index in reversed(cited)}
        return [claim.premise[index] for index in sorted(indexes.values())]
