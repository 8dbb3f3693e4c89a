"""Selecting demonstrations, against LangChain's selector on Chroma."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector

from evals.speed.timing import race
from faithchain import CounterfactualExampleSelector
from faithchain.demonstrations.store import connect
from faithchain.embeddings import LocalEmbeddings
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.task import Split, shuffled

_FILLER = "-"  # an example needs a context and an answer, but only questions are compared


class _Remembering(LocalEmbeddings):
    """Embeds the pool once for both stores. Queries are always embedded afresh."""

    def __init__(self, texts: list[str]) -> None:
        super().__init__()
        self.known = dict(zip(texts, super().embed_documents(texts), strict=True))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        questions = [text.removesuffix(f"\n{_FILLER}") for text in texts]
        if all(question in self.known for question in questions):
            return [self.known[question] for question in questions]
        return super().embed_documents(texts)


def selection(data_dir: Path | None) -> Iterator[str]:
    splits: tuple[Split, Split] = "dev", "test"
    items = [
        *(item for split in splits for item in nq.questions(data_dir, split)),
        *(
            item
            for name in ("squad2", "re-docred", "clapnq", "realtime-qa")
            for split in splits
            for item in DATASETS[name](data_dir, split, 0).items
        ),
    ]
    questions = shuffled(sorted({item.question.strip() for item in items}), 0)
    asked, pool = [{"question": each} for each in questions[:1000]], questions[1000:11_000]
    examples = [{"question": each, "context": _FILLER, "answer": _FILLER} for each in pool]
    embeddings = _Remembering(pool)
    ours = CounterfactualExampleSelector.from_examples(examples, embeddings)
    peer = SemanticSimilarityExampleSelector.from_examples(
        examples, embeddings, Chroma, input_keys=["question"], client=connect(None)
    )
    vectors = np.array(embeddings.embed_documents([each["question"] for each in asked]))
    exact = np.argsort(-vectors @ np.array(embeddings.embed_documents(pool)).T)[:, :4]
    found = [
        len({pool[index] for index in row} & {each["question"] for each in selected}) / 4
        for row, selected in zip(exact, ours.select_many(asked), strict=True)
    ]
    work = f"1,000 selections from {len(pool):,}; `SemanticSimilarityExampleSelector`"
    row = race(
        work,
        ours.select_many,
        lambda each: [*map(peer.select_examples, each)],
        [asked[:5], asked, asked],
    )
    yield f"{row} recall {np.mean(found):.3f}"
    yield race("one selection; the same", ours.select_examples, peer.select_examples, asked[:201])
