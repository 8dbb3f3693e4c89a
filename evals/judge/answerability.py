"""Fit the head that tells answerable, social and unanswerable turns apart."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from evals.judge import features
from evals.judge.fitting import FOLDS, balanced_accuracy, fit_linear, fold_of, share
from evals.judge.turns import Labelled
from faithchain.core.progress import track
from faithchain.models.local.embedded.heads import AnswerabilityHead
from faithchain.models.local.embedded.question_reader import RELEVANCE_FEATURES
from faithchain.prompts.chat import VERDICTS

_PENALTY = 0.7
# A refusal is final, while a turn that is let through still meets the sentence check.
_ANSWERABLE_WEIGHT = 2
MTRAG_FOLDS = {"mtrag clapnq": 0, "mtrag ibmcloud": 1}


def fold(turn: Labelled) -> int:
    """Each of MTRAG's domains is scored by a head that saw none of it."""
    return MTRAG_FOLDS.get(turn.dataset, fold_of(turn.source))


def fit(turns: Sequence[Labelled]) -> AnswerabilityHead:
    """Within each dataset, the turns to decline weigh as much as the others, before the tilt."""
    inputs = torch.stack([features.of_turn(each.question) for each in track(turns, "Turns")])
    verdicts = [{"social": "Chat", "unanswerable": "No"}.get(each.kind, "Yes") for each in turns]
    groups = [(each.dataset.split()[0], each.kind == "unanswerable") for each in turns]
    sizes = Counter(groups)
    weights = [
        (sizes[name, True] + sizes[name, False])
        / 2
        / sizes[name, declines]
        * (1 if declines else _ANSWERABLE_WEIGHT)
        * (2 if turn.kind == "false_premise" else 1)  # few, and nearest to the other class
        for (name, declines), turn in zip(groups, turns, strict=True)
    ]
    allowed = torch.tensor([[each == verdict for each in VERDICTS] for verdict in verdicts])
    return AnswerabilityHead(
        fit_linear("verdict", inputs, allowed, torch.tensor(weights), _PENALTY, RELEVANCE_FEATURES)
    )


def held_out(turns: Sequence[Labelled]) -> list[AnswerabilityHead]:
    """For each fold, the head that was fitted without it."""
    return [fit([each for each in turns if fold(each) != number]) for number in range(FOLDS)]


def report(turns: Sequence[Labelled], doubts: Sequence[float]) -> Iterator[str]:
    yield "| data | AUC | balanced accuracy | answerable, declined | unanswerable, declined |"
    yield "|---|---|---|---|---|"
    names = [each.dataset for each in turns]
    for name in [*dict.fromkeys(names), "mtrag"]:
        among = np.char.startswith(names, name)
        truth = np.array([each.kind == "unanswerable" for each in turns])[among]
        doubt = np.array(doubts)[among]
        wrongly, rightly = doubt[~truth] > 0.5, doubt[truth] > 0.5
        yield (
            f"| {name} | {roc_auc_score(truth, doubt):.2f} | {balanced_accuracy(wrongly, rightly)} "
            f"| {share(wrongly)} | {share(rightly)} |"
        )
    yield ""
    for kind in sorted({each.kind for each in turns if each.dataset == "written"}):
        pairs = zip(turns, doubts, strict=True)
        declined = (d > 0.5 for each, d in pairs if (each.dataset, each.kind) == ("written", kind))
        yield f"- Model-written {kind.replace('_', ' ')} turns declined: {share(declined)}"
