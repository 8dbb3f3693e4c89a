"""What faithchain costs around the model: for each question, and on import."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable

from evals.speed.questions import with_chunks
from evals.speed.timing import race
from faithchain import AbstainingQAChain
from faithchain.evaluation.methods import ORDINARY_PROMPT

SUPPORTED = '{"1": {"sources": [1], "verdict": "supported, answers"}}'


class Agreeable(SimpleChatModel):
    """An instant model, which finds every answer, and finds its own reply supported."""

    @property
    def _llm_type(self) -> str:
        return "agreeable"

    def _call(self, messages: list[BaseMessage], *arguments: Any, **options: Any) -> str:
        if "Check each sentence" in (prompt := messages[-1].text):
            return SUPPORTED
        return "Found: It is so." if "Start with Found:" in prompt else "It is so."


async def _ainvoke_each(chain: Runnable[Any, Any], inputs: list[Any]) -> None:
    for each in inputs:
        await chain.ainvoke(each)


_WAYS: dict[str, Callable[[Runnable[Any, Any], list[Any]], Any]] = {
    "invoke": lambda chain, inputs: [*map(chain.invoke, inputs)],
    "ainvoke": lambda chain, inputs: asyncio.run(_ainvoke_each(chain, inputs)),
    "stream": lambda chain, inputs: [[*chain.stream(each)] for each in inputs],
    "batch": lambda chain, inputs: chain.batch(inputs),
}


def overhead(data_dir: Path | None) -> Iterator[str]:
    for size, ways in [(4, list(_WAYS)), (64, ["invoke"])]:
        ((example, documents),) = with_chunks(data_dir, size, 1)
        context = "\n\n".join(each.page_content for each in documents)
        inputs = [{"question": example.question, "context": context}] * 200
        llm = Agreeable()
        chains = AbstainingQAChain(llm), ChatPromptTemplate.from_template(ORDINARY_PROMPT) | llm
        for way in ways:
            ours, peer = (partial(_WAYS[way], chain) for chain in chains)
            work = f"200 answers from {size} chunks, instant model, `{way}`; `prompt \\| llm`"
            yield race(work, ours, peer, [inputs] * 8)


def imports(data_dir: Path | None) -> Iterator[str]:
    def run(code: str) -> None:
        subprocess.run([sys.executable, "-c", code], check=True)

    yield race(
        "importing the chain; `langchain_core.runnables`",
        lambda _: run("from faithchain import AbstainingQAChain"),
        lambda _: run("from langchain_core.runnables import Runnable"),
        range(10),
    )
