"""What faithchain costs around the model: batching, overhead, selection and import."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector
from langchain_core.language_models import SimpleChatModel
from langchain_core.prompts import ChatPromptTemplate

from evals.speed.timing import race
from faithchain import AbstainingQAChain, CounterfactualExampleSelector
from faithchain.demonstrations.store import connect
from faithchain.embeddings import LocalEmbeddings
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.methods import ORDINARY_PROMPT
from faithchain.evaluation.task import Split, shuffled


class Agreeable(SimpleChatModel):
    """Stands in for a server: after `latency` seconds it says yes, and quotes the text."""

    latency: float = 0
    quote: str

    @property
    def _llm_type(self) -> str:
        return "agreeable"

    def _call(self, *arguments: Any, **options: Any) -> str:
        if self.latency:
            time.sleep(self.latency)
        return f"Yes\n{self.quote}"


def _question(data_dir: Path | None) -> tuple[dict[str, Any], str]:
    examples = nq.questions(data_dir, "test")[:4]
    context = "\n\n".join(each.context[0] for each in examples)
    return {"question": examples[0].question, "context": context}, context[:200].rpartition(" ")[0]


def batch(data_dir: Path | None) -> Iterator[str]:
    values, quote = _question(data_dir)
    chain = AbstainingQAChain(Agreeable(quote=quote, latency=0.2))
    rounds = [[values], [values] * 64]
    yield (
        race(
            "64 questions at 200 ms a call; a loop",
            chain.batch,
            lambda each: [*map(chain.invoke, each)],
            rounds,
        )
        + " |"
    )


def overhead(data_dir: Path | None) -> Iterator[str]:
    values, quote = _question(data_dir)
    llm = Agreeable(quote=quote)
    chain, plain = AbstainingQAChain(llm), ChatPromptTemplate.from_template(ORDINARY_PROMPT) | llm
    yield (
        race(
            "200 answered questions, instant model; `prompt \\| llm`",
            lambda each: [*map(chain.invoke, each)],
            lambda each: [*map(plain.invoke, each)],
            [[values] * 200] * 6,
        )
        + " |"
    )


class _Remembering(LocalEmbeddings):
    """Embeds the pool once for both stores. Queries are always embedded afresh."""

    def __init__(self, texts: list[str]) -> None:
        super().__init__()
        self.known = dict(zip(texts, super().embed_documents(texts), strict=True))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if all(text.strip() in self.known for text in texts):
            return [self.known[text.strip()] for text in texts]
        return super().embed_documents(texts)


def selection(data_dir: Path | None) -> Iterator[str]:
    splits: tuple[Split, Split] = "dev", "test"
    items = [
        *(item for split in splits for item in nq.questions(data_dir, split)),
        *(
            item
            for name in ("squad2", "re-docred")
            for split in splits
            for item in DATASETS[name](data_dir, split, 0).items
        ),
    ]
    questions = shuffled(sorted({item.question.strip() for item in items}), 0)
    asked, pool = [{"question": each} for each in questions[:1000]], questions[1000:11_000]
    examples = [{"question": each, "context": "", "answer": "-"} for each in pool]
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
        work, ours.select_many, lambda each: [*map(peer.select_examples, each)], [asked[:5], asked]
    )
    yield f"{row} recall {np.mean(found):.3f} |"
    yield (
        race("one selection; the same", ours.select_examples, peer.select_examples, asked[:201])
        + " |"
    )


def imports(data_dir: Path | None) -> Iterator[str]:
    def run(code: str) -> None:
        subprocess.run([sys.executable, "-c", code], check=True)

    yield (
        race(
            "importing the chain; `langchain_core.runnables`",
            lambda _: run("from faithchain import AbstainingQAChain"),
            lambda _: run("from langchain_core.runnables import Runnable"),
            range(8),
        )
        + " |"
    )
