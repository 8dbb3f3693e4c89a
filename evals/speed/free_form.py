"""Free-form questions in process, against the stuff chain on `HuggingFacePipeline`."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.prompts import PromptTemplate
from langchain_huggingface import HuggingFacePipeline

from evals.speed.questions import Asked, as_input, with_chunks
from evals.speed.timing import race, seconds
from faithchain import AbstainingQAChain
from faithchain.core import steps
from faithchain.demonstrations.examples import is_correct
from faithchain.evaluation.methods import ORDINARY_PROMPT
from faithchain.models import DEFAULT_MODEL


def free_form(data_dir: Path | None) -> Iterator[str]:
    fp32, bf16 = (
        HuggingFacePipeline.from_model_id(
            DEFAULT_MODEL, "text-generation", model_kwargs={"dtype": dtype}
        )
        for dtype in (torch.float32, torch.bfloat16)
    )
    # The peer gets the dtype that is faster on this CPU.
    trial = as_input(with_chunks(data_dir, 2, 1)[0])
    llm = min(fp32, bf16, key=lambda each: seconds(_stuff_chain(each, 8).invoke, trial))
    for size, count in [(4, 13), (16, 7)]:
        rounds = with_chunks(data_dir, size, count)
        chains = AbstainingQAChain(), _stuff_chain(llm, 128)
        right: tuple[list[bool], list[bool]] = [], []
        ours, peer = (partial(_ask, *pair) for pair in zip(chains, right, strict=True))
        row = race(f"{size} chunks, all defaults; the stuff chain", ours, peer, rounds)
        tally = f"{sum(right[0])} right against {sum(right[1])}, of {count}"
        yield f"{row} {tally}; peer in {llm.pipeline.model.dtype}"


def checking(data_dir: Path | None) -> Iterator[str]:
    """The time that the check adds to deciding and writing, over 4 chunks."""
    pipeline = AbstainingQAChain(threshold=1).pipeline
    times = []
    for asked in with_chunks(data_dir, 4, 21):
        start = time.perf_counter()
        decision = steps.run(pipeline.decide(pipeline.template.parse_input(as_input(asked)), {}))
        reply = steps.run(pipeline.write(decision, {}))
        unchecked = time.perf_counter() - start
        draft = pipeline.start_draft(decision, {})
        times.append((seconds(steps.run, pipeline.finish(decision, draft, reply, {})), unchecked))
    checks, rest = (sum(column) for column in zip(*times[1:], strict=True))
    added = [check / unchecked for check, unchecked in times[1:]]
    yield (
        f"| checking; deciding and writing | {checks / len(added) * 1000:,.0f} | "
        f"{rest / len(added) * 1000:,.0f} | adds {checks / rest:.0%} ({min(added):.0%} to "
        f"{max(added):.0%}) | {len(added)} |"
    )


def _stuff_chain(llm: Any, tokens: int) -> Any:
    turn = [{"role": "user", "content": ORDINARY_PROMPT}]
    template = llm.pipeline.tokenizer.apply_chat_template(
        turn, tokenize=False, add_generation_prompt=True
    )
    greedy = {"max_new_tokens": tokens, "do_sample": False}
    return create_stuff_documents_chain(
        llm.bind(skip_prompt=True, pipeline_kwargs=greedy), PromptTemplate.from_template(template)
    )


def _ask(chain: Any, right: list[bool], asked: Asked) -> None:
    right.append(is_correct(asked[0], str(chain.invoke(as_input(asked)))))
