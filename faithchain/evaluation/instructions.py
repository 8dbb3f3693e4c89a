"""Search for an instruction as APE does (Zhou et al., 2022): a model proposes, a dev set picks."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import HumanMessage

from faithchain import steps
from faithchain.backends import ModelLike, open_backend
from faithchain.backends.base import Backend
from faithchain.chain import AbstainingQAChain
from faithchain.errors import UsageError
from faithchain.evaluation.metrics import Estimate, wilson
from faithchain.examples import Example, Examples, is_correct, read_examples
from faithchain.progress import map_concurrently
from faithchain.prompts.paper import READING_INSTRUCTION
from faithchain.prompts.scene import as_text, punctuate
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
    backend = open_backend(llm)
    author = backend if proposer is None else open_backend(proposer)
    samples = [shuffler.sample(pool, _SHOWN) for _ in range(candidates)]
    proposals = map_concurrently(
        lambda shown: _propose(author, shown), samples, "Proposing", author.concurrency
    )
    instructions = dict.fromkeys(filter(None, [READING_INSTRUCTION, *proposals]))
    scored = [Candidate(each, _accuracy(backend, each, dev)) for each in instructions]
    return sorted(scored, key=lambda candidate: -candidate.accuracy.value)


def _propose(backend: Backend, examples: Sequence[Example]) -> str:
    pairs = "\n\n".join(
        f"Input: {as_text(shown['context'])} {punctuate(shown['question'])}\n"
        f"Output: {as_text(shown['answer'])}"
        for shown in map(Example.as_demonstration, examples)
    )
    reply = steps.run(backend.write([HumanMessage(_PROPOSE.format(pairs))], {}))
    return reply.strip().partition("\n")[0].strip('"“” ')


def _accuracy(backend: Backend, instruction: str, dev: Sequence[Example]) -> Estimate:
    chain = AbstainingQAChain(backend, prompt=OpinionPromptTemplate(instruction=instruction))

    def right(example: Example) -> bool:
        answer = chain.invoke(example.as_input())
        return not example.answers if answer.abstained else is_correct(example, answer.text)

    return wilson(sum(map_concurrently(right, dev, "Scoring", backend.concurrency)), len(dev))
