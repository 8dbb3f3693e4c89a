"""Search for an instruction as APE does (Zhou et al., 2022): a model proposes, a dev set picks."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import HumanMessage

from faithchain.adapters.chain import AbstainingQAChain
from faithchain.core import steps
from faithchain.core.errors import UsageError
from faithchain.core.progress import map_concurrently
from faithchain.demonstrations.examples import Example, Examples, is_correct, read_examples
from faithchain.evaluation.metrics import Estimate, wilson
from faithchain.models import ModelLike, open_model
from faithchain.models.protocols import LanguageModel
from faithchain.prompts.input import as_text, punctuate
from faithchain.prompts.paper import READING_INSTRUCTION
from faithchain.prompts.template import OpinionPromptTemplate

_SHOWN = 3
_MOST_DEV = 100
_LEAST_EXAMPLES = 10
_PROPOSE = (
    "I gave a friend an instruction. Following it, they made these input-output pairs:\n\n{}\n\n"
    "What was the instruction? Reply with the instruction alone, in one sentence."
)


@dataclass(frozen=True)
class Candidate:
    instruction: str
    accuracy: Estimate


def search_instruction(
    examples: Examples, llm: ModelLike = None, *, proposer: ModelLike = None, candidates: int = 8
) -> list[Candidate]:
    """Return instructions for `OpinionPromptTemplate(instruction=...)`, the best first.

    A third of the examples are shown to the `proposer` (by default `llm`). Up to 100 of the others
    score each proposal, and the paper's instruction, through the chain.
    """
    items = read_examples(examples)
    if len(items) < _LEAST_EXAMPLES:
        raise UsageError(f"The search takes {_LEAST_EXAMPLES} examples or more. Got {len(items)}.")
    shuffler = random.Random(0)
    shuffler.shuffle(items)
    pool, dev = items[: len(items) // 3], items[len(items) // 3 :][:_MOST_DEV]
    model = open_model(llm)
    author = model if proposer is None else open_model(proposer)
    samples = [shuffler.sample(pool, _SHOWN) for _ in range(candidates)]
    proposals = map_concurrently(
        lambda shown: _propose(author, shown), samples, "Proposing", author.concurrency
    )
    instructions = dict.fromkeys(filter(None, [READING_INSTRUCTION, *proposals]))
    scored = [Candidate(each, _accuracy(model, each, dev)) for each in instructions]
    return sorted(scored, key=lambda candidate: -candidate.accuracy.value)


def _propose(model: LanguageModel, examples: Sequence[Example]) -> str:
    pairs = "\n\n".join(
        f"Input: {as_text(shown['context'])} {punctuate(shown['question'])}\n"
        f"Output: {as_text(shown['answer'])}"
        for shown in map(Example.as_demonstration, examples)
    )
    reply = steps.run(model.write([HumanMessage(_PROPOSE.format(pairs))], {})).text
    return reply.strip().partition("\n")[0].strip('"“” ')


def _accuracy(model: LanguageModel, instruction: str, dev: Sequence[Example]) -> Estimate:
    chain = AbstainingQAChain(model, prompt=OpinionPromptTemplate(instruction=instruction))

    def right(example: Example) -> bool:
        answer = chain.invoke(example.as_input())
        return not example.answers if answer.abstained else is_correct(example, answer.text)

    return wilson(sum(map_concurrently(right, dev, "Scoring", model.concurrency)), len(dev))
