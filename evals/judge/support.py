"""Fit the head that judges a sentence and picks its citations, and set its two thresholds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from evals.judge import features
from evals.judge.claims import Labelled
from evals.judge.fitting import FOLDS, fit_linear, fold_of, losses, minimise, share
from faithchain.core.progress import track
from faithchain.evaluation.metrics import ratio
from faithchain.models.local.embedded.claim_reader import OVERLAP_FEATURES, ClaimFeatures
from faithchain.models.local.embedded.heads import VERDICTS, SupportHead
from faithchain.text.words import mentions

_PENALTY = 0.05
_ANSWERS_WEIGHT = 6  # taking an answer for an aside costs a refusal, and the reverse little
_CLEAN_ANSWERS_MARKED = 0.15
_CLEAN_SENTENCES_WITHHELD = 0.03


def fit_all(claims: Sequence[Labelled]) -> tuple[SupportHead, list[SupportHead]]:
    """Return the head to ship, and for each fold the head that was fitted without it.

    They share their sharpness and thresholds, which are set on the held-out scores.
    """
    read = [(each, features.of_claim(each)) for each in track(claims, "Sentences")]
    whole, *heads = (
        SupportHead(_fit([pair for pair in read if fold_of(pair[0].source) != number]))
        for number in [None, *range(FOLDS)]
    )
    logits = torch.stack([heads[fold_of(c.source)].logits("verdict", f.features) for c, f in read])
    sharpness, allowed = torch.ones((), requires_grad=True), _allowed(claims)
    minimise(lambda: losses(logits * sharpness, allowed).mean(), [sharpness])
    doubts = (logits * sharpness.detach()).softmax(1)[:, 1:3].sum(1).tolist()
    mark, sure = thresholds(claims, doubts)
    shared = {
        "sharpness": sharpness.detach(),
        "mark": torch.tensor(mark),
        "sure": torch.tensor(sure),
    }
    for head in [whole, *heads]:
        head.tensors.update(shared)
    return whole, heads


def thresholds(claims: Sequence[Labelled], doubts: Sequence[float]) -> tuple[float, float]:
    """The lowest that mark few clean answers of RAGTruth QA, and withhold few clean sentences."""
    pairs = [pair for pair in zip(claims, doubts, strict=True) if pair[0].dataset == "ragtruth qa"]
    clean = [doubt for is_faulty, doubt in _by_reply(pairs) if not is_faulty]
    mark = float(np.quantile(clean, 1 - _CLEAN_ANSWERS_MARKED, method="higher")) + 1e-4
    clean = [doubt for claim, doubt in pairs if not claim.is_unsupported]
    return mark, float(np.quantile(clean, 1 - _CLEAN_SENTENCES_WITHHELD, method="higher"))


def report(
    claims: Sequence[Labelled], doubts: Sequence[float], mark: float, sure: float
) -> Iterator[str]:
    datasets = defaultdict(list)
    for pair in zip(claims, doubts, strict=True):
        datasets[pair[0].dataset].append(pair)
    yield f"Marked above {mark:.2f}, and withheld above {sure:.2f}.\n"
    yield (
        "| data | sentence AUC | answer F1 | clean answers marked | withheld rightly "
        "| unsupported, withheld | others, kept |"
    )
    yield "|---|---|---|---|---|---|---|"
    for name, pairs in datasets.items():
        replies = [(is_faulty, doubt > mark) for is_faulty, doubt in _by_reply(pairs)]
        f1 = ratio([(2 * (truth and found), truth + found) for truth, found in replies])
        cells = [
            f"{roc_auc_score([c.is_unsupported for c, _ in pairs], [d for _, d in pairs]):.2f}",
            f"{f1} (n = {f1.n})",
            share(found for truth, found in replies if not truth),
            share(claim.is_unsupported for claim, doubt in pairs if doubt > sure),
            share(doubt > sure for claim, doubt in pairs if claim.is_unsupported),
            share(doubt <= sure for claim, doubt in pairs if not claim.is_unsupported),
        ]
        yield f"| {name} | {' | '.join(cells)} |"


def _fit(read: Sequence[tuple[Labelled, ClaimFeatures]]) -> dict[str, Tensor]:
    inputs = torch.stack([found.features for _, found in read])
    claims = [claim for claim, _ in read]
    known = [index for index, each in enumerate(claims) if each.answers is not None]
    answers = torch.tensor([claims[index].answers for index in known])
    classes, weights = torch.stack([~answers, answers], 1), 1.0 + answers * (_ANSWERS_WEIGHT - 1)
    # A planted fault is surely one, where annotators may disagree.
    trust = torch.tensor([1.0 + (c.dataset == "written" and c.is_unsupported) for c in claims])
    return {
        **fit_linear("verdict", inputs, _allowed(claims), trust, _PENALTY, OVERLAP_FEATURES),
        **fit_linear("answers", inputs[known], classes, weights / weights.mean(), _PENALTY),
        "source": _fit_sources(read),
    }


def _fit_sources(read: Sequence[tuple[Labelled, ClaimFeatures]]) -> Tensor:
    """Weigh the attention heads by how well they point at the sentences that people cited."""
    examples = [
        (found.pointers, _is_cited(claim, found)) for claim, found in read if claim.evidence
    ]
    examples = [(pointers, cited / cited.sum()) for pointers, cited in examples if cited.any()]
    weight = torch.zeros(examples[0][0].shape[1], requires_grad=True)

    def loss() -> Tensor:
        each = [-(pointers @ weight).log_softmax(0) @ cited for pointers, cited in examples]
        return torch.stack(each).mean() + 0.02 * weight.square().sum()

    minimise(loss, [weight])
    return weight.detach()


def _is_cited(claim: Labelled, found: ClaimFeatures) -> Tensor:
    return torch.tensor(
        [
            any(
                mentions(each.text, cited) or mentions(cited, each.text) for cited in claim.evidence
            )
            for each in found.premise
        ]
    )


def _allowed(claims: Sequence[Labelled]) -> Tensor:
    return torch.tensor([[verdict in each.verdicts for verdict in VERDICTS] for each in claims])


def _by_reply(pairs: Sequence[tuple[Labelled, float]]) -> list[tuple[bool, float]]:
    """For each reply, whether it has an unsupported sentence, and its highest doubt."""
    replies: dict[str, tuple[bool, float]] = {}
    for claim, doubt in pairs:
        is_faulty, most = replies.get(claim.reply, (False, 0))
        replies[claim.reply] = is_faulty or claim.is_unsupported, max(most, doubt)
    return [*replies.values()]
