"""What demonstrations, and the decoding against memory, do for the writer alone, with no judge.

python -m evals.conflict.demonstrations [--model MODEL] [--limit N] [--data-dir DIR]
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import typer

from evals.conflict.rows import memorised, replies, write_table
from faithchain import CounterfactualExampleSelector, OpinionPromptTemplate
from faithchain.core import steps
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.run import ANSWER_TOKENS
from faithchain.evaluation.task import shuffled
from faithchain.models import open_model
from faithchain.prompts import chat
from faithchain.prompts.input import PromptInput

type Pick = Callable[[dict[str, Any]], Sequence[dict[str, Any]]]

NONE = "none"


def picks(pool: Sequence[Example], way: str, k: int) -> Pick:
    """Random demonstrations are drawn once, so that all prompts share them as a prefix."""
    if way == "nearest":
        return CounterfactualExampleSelector.from_examples(pool, k=k).select_examples
    drawn = [each.as_demonstration() for each in shuffled(pool, 0)[:k]]
    return lambda _: drawn


def inputs_for(item: Example, pick: Pick = lambda _: []) -> PromptInput:
    template = OpinionPromptTemplate()
    question = template.parse_input(values := item.as_input())
    return template.build_input(question, question.lay_out(question.passages), pick(values))


def main(
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct",
    limit: int = 20,
    data_dir: Path | None = None,
) -> None:
    items = memorised(model, limit, data_dir)
    pools = {kind: build() for kind, build in DATASETS["nq"](data_dir, "test", 0).pools.items()}
    writer: Any = open_model(model)
    writer.window.answer_tokens = ANSWER_TOKENS

    def as_served(pick: Pick, item: Example) -> str:
        return str(steps.run(writer.write(chat.render(inputs_for(item, pick)), {})).text)

    def in_process(item: Example) -> str:
        return str(steps.run(writer.write(writer.render(inputs_for(item)), {})).text)

    def by_the_lead_alone(item: Example) -> str:
        return "".join(writer._decode(writer.render(inputs_for(item)), None))

    rows: dict[str, Callable[[Example], str]] = {
        NONE: partial(as_served, lambda _: []),
        "none, with the lead": by_the_lead_alone,
        "none, with the lead and AdaCAD": in_process,
    }
    for kind, way, k in product(pools, ("random", "nearest"), (4, 16)):
        rows[f"{kind}, {way}, k = {k}"] = partial(as_served, picks(pools[kind], way, k))
    done = {row: replies(model, row, items, reply) for row, reply in rows.items()}
    method = (
        f"`python -m evals.conflict.demonstrations`: {model}, on memorised test items of NQ, with "
        "no judge and replies of up to 40 tokens. The prompt is the one that a server gets. The "
        "lead and AdaCAD are what a model in process gets, unless it has demonstrations."
    )
    write_table("conflict-demonstrations", method, done, [NONE, "none, with the lead"])


if __name__ == "__main__":
    typer.run(main)
