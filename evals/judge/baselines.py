"""Other judges of sentences, on the embedded judge's data and by its measures.

python -m evals.judge.baselines DATA_DIR [words | nli | PROVIDER:MODEL] [--replies N]

The first two get their thresholds as the embedded judge does. A server sets its own.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from evals.cache import cached
from evals.judge import claims, support
from evals.judge.fitting import share
from faithchain import ModelReplyError
from faithchain.core import steps
from faithchain.core.progress import track
from faithchain.evaluation.task import shuffled
from faithchain.models import open_judge
from faithchain.text.chunks import into_sentences
from faithchain.text.sources import Sources
from faithchain.text.words import share_found, terms

Reply = Sequence[claims.Labelled]


def words(reply: Reply, sources: Sources) -> list[float]:
    return [1 - share_found(terms(each.text), sources.words) for each in reply]


def nli(reply: Reply, sources: Sources) -> list[float]:
    """One minus the probability of entailment by the four sentences that share the most words."""
    doubts = []
    for claim in reply:
        best = sorted(sources.ranked(claim.text, claim.question.text)[:4])
        premise = " ".join(sources.sentences[index].text for index in best)
        ((_, entailed, _),) = _nli_model().predict([(premise, claim.text)], apply_softmax=True)
        doubts.append(1 - float(entailed))
    return doubts


@cache
def _nli_model() -> Any:
    from sentence_transformers import CrossEncoder

    return CrossEncoder("cross-encoder/nli-deberta-v3-base")


def server(name: str, reply: Reply, sources: Sources) -> list[float]:
    """0 for a sentence that it passes, 0.5 for one that it marks, and 1 where it is sure."""
    texts = [each.text for each in reply]
    try:
        found = steps.run(open_judge(name).score_support(reply[0].question, sources, "", texts, {}))
    except ModelReplyError:
        return []
    return [each.is_unsupported * (1 if each.is_sure else 0.5) for each in found]


def main(data_dir: Path, name: str, replies: int | None = None) -> None:
    methods: dict[str, Callable[[Reply, Sources], list[float]]] = {"words": words, "nli": nli}
    method = methods.get(name, partial(server, name))
    said, doubts, failed = [], [], []
    for _, dataset in groupby(claims.labelled(data_dir), lambda each: each.dataset):
        grouped = [[*group] for _, group in groupby(dataset, lambda each: each.reply)]
        if grouped[0][0].dataset.split()[0] not in {"written", "ragtruth"}:
            continue
        if replies and grouped[0][0].dataset not in {"written", "ragtruth qa"}:
            continue
        for reply in track(shuffled(grouped, 0)[:replies], name):
            sources = Sources(into_sentences(reply[0].question, reply[0].question.passages))
            found = cached(partial(method, reply, sources), name, reply[0].reply)
            failed.append(not found)
            said += reply[: len(found)]
            doubts += found
    mark, sure = support.thresholds(said, doubts) if name in methods else (0.25, 0.75)
    print(*support.report(said, doubts, mark, sure), f"Errors: {share(failed)}", sep="\n")


if __name__ == "__main__":
    typer.run(main)
