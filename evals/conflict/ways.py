"""NQ with the answer swapped, through each way in.

python -m evals.conflict.ways [ROW]... [--ollama NAME] [--limit N] [--data-dir DIR]

NAME is SmolLM2-1.7B on the server at `OLLAMA_HOST`, made as in tests/conftest.py.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_ollama import ChatOllama

from evals.conflict.rows import memorised, replies, write_table
from faithchain import AbstainingQAChain, FaithfulnessMiddleware, create_faithful_documents_chain
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.methods import ORDINARY, Methods
from faithchain.evaluation.run import ANSWER_TOKENS

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PAPER = "the paper's"
_APP = (
    "You are an assistant for question-answering tasks. Use the following pieces of retrieved "
    "context to answer the question. If you don't know the answer, say that you don't know. Use "
    "three sentences maximum and keep the answer concise."
)


def plain(name: str, data_dir: Path | None, tokens: int | None = None) -> Callable[[Example], str]:
    chain = AbstainingQAChain(MODEL)
    window = chain.pipeline.writer.window
    window.answer_tokens = tokens or window.answer_tokens
    method = Methods(chain, DATASETS["nq"](data_dir, "test", 0), 0, None).build(name)
    return lambda item: method.answer(item, {}).text


def chain(llm: Any) -> Callable[[Example], str]:
    way = AbstainingQAChain(llm, judge="local")
    return lambda item: way.invoke(item.as_input()).text


def swap(llm: Any) -> Callable[[Example], str]:
    prompt = ChatPromptTemplate([("system", f"{_APP}\n\n{{context}}"), ("human", "{input}")])
    way = create_faithful_documents_chain(llm, prompt, judge="local")
    return lambda item: str(
        way.invoke({"input": item.question, "context": [*map(Document, item.context)]})
    )


def middleware(llm: Any) -> Callable[[Example], str]:
    """The search has been made, since so small a model cannot be relied on to call a tool."""
    checks = FaithfulnessMiddleware(tools=["search"], judge="local")
    agent = create_agent(llm, system_prompt=_APP, middleware=[checks])

    def reply(item: Example) -> str:
        call = {"name": "search", "args": {"query": item.question}, "id": "1"}
        found = ToolMessage("\n\n".join(item.context), name="search", tool_call_id="1")
        messages: Any = [HumanMessage(item.question), AIMessage("", tool_calls=[call]), found]
        return str(agent.invoke({"messages": messages})["messages"][-1].text)

    return reply


def main(
    rows: Annotated[list[str] | None, typer.Argument()] = None,
    ollama: str = "smol",
    limit: int = 100,
    data_dir: Path | None = None,
) -> None:
    served = ChatOllama(model=ollama, temperature=0, num_predict=384)
    ways: dict[str, Callable[[], Callable[[Example], str]]] = {
        ORDINARY: partial(plain, ORDINARY, data_dir),
        # With more tokens than `evaluate` gives it, the model recites the whole passage.
        PAPER: partial(plain, "opinion+instruction/none", data_dir, ANSWER_TOKENS),
        "chain": partial(chain, MODEL),
        "swap": partial(swap, MODEL),
        "chain on Ollama": partial(chain, served),
        "middleware on Ollama": partial(middleware, served),
    }
    items = memorised(MODEL, limit, data_dir)
    done = {row: replies(MODEL, row, items, ways[row]()) for row in rows or ways}
    method = (
        f"`python -m evals.conflict.ways`: {MODEL}, on memorised test items of NQ, with the "
        "embedded judge. On Ollama the weights are q8_0."
    )
    write_table("conflict-ways", method, done, [each for each in (ORDINARY, PAPER) if each in done])


if __name__ == "__main__":
    typer.run(main)
