"""The paper's tools: `faithchain counterfactuals` and `faithchain instruction`."""

import sys
from json import dumps
from typing import Annotated

from typer import Option

from faithchain.cli import options
from faithchain.cli.output import show, show_table
from faithchain.core.errors import UsageError


def counterfactuals(
    examples: options.ExamplesFile,
    seed: Annotated[int, Option(help="For the substitutions.")] = 0,
) -> None:
    """Print a counterfactual pool for the selector, as JSONL, made from your own examples."""
    from faithchain.demonstrations.counterfactuals import make_counterfactuals
    from faithchain.demonstrations.examples import read_examples

    originals = read_examples(examples)
    if not (pool := make_counterfactuals(originals, seed=seed)):
        raise UsageError(
            "No answer could be swapped. It takes two or more examples whose answers are in their "
            "contexts and of one type: people, places, organisations, dates or numbers."
        )
    for example in pool:
        show(dumps(example, ensure_ascii=False))
    print(f"{len(pool)} of {len(originals)} examples had an answer to swap.", file=sys.stderr)


def instruction(
    examples: options.ExamplesFile,
    model: options.Model = None,
    proposer: Annotated[str | None, Option(help="A stronger model, to write candidates.")] = None,
    candidates: Annotated[int, Option(min=1, help="How many to ask for.")] = 8,
) -> None:
    """Search for the instruction that works best on your examples, as APE does."""
    from faithchain.evaluation.instructions import search_instruction

    found = search_instruction(examples, model, proposer=proposer, candidates=candidates)
    rows = [[each.instruction, str(each.accuracy)] for each in found]
    show_table(f"On {found[0].accuracy.n} dev examples", ["instruction", "% right"], rows)
