"""Free-form questions in process, against the stuff chain on `HuggingFacePipeline`."""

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
from faithchain.demonstrations.examples import is_correct
from faithchain.evaluation.methods import ORDINARY_PROMPT

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_SHORT_ANSWER = 8


def free_form(data_dir: Path | None) -> Iterator[str]:
    fp32, bf16 = (
        HuggingFacePipeline.from_model_id(MODEL, "text-generation", model_kwargs={"dtype": dtype})
        for dtype in (torch.float32, torch.bfloat16)
    )
    # The peer gets the dtype that is faster on this CPU.
    trial = as_input(with_chunks(data_dir, 2, 1)[0])
    llm = min(fp32, bf16, key=lambda each: seconds(_stuff_chain(each, _SHORT_ANSWER).invoke, trial))
    for size, count in [(4, 21), (16, 11)]:
        rounds = with_chunks(data_dir, size, count)
        chains = AbstainingQAChain(MODEL), _stuff_chain(llm, 64)
        right: tuple[list[bool], list[bool]] = [], []
        ours, peer = (partial(_ask, *pair) for pair in zip(chains, right, strict=True))
        row = race(f"{size} chunks, {Path(MODEL).name}; the stuff chain", ours, peer, rounds)
        tally = f"{sum(right[0])} right against {sum(right[1])}, of {count}"
        yield f"{row} {tally}; peer in {llm.pipeline.model.dtype}"
    # The peer's own weights, with nothing narrowed and nothing declined.
    chain = AbstainingQAChain(llm, threshold=1)
    chain.pipeline.writer.window.focus, chain.pipeline.writer.window.answer_tokens = (
        None,
        _SHORT_ANSWER,
    )
    yield race(
        "4 chunks at equal dtype, passages and answer length; the same",
        chain.invoke,
        _stuff_chain(llm, _SHORT_ANSWER).invoke,
        map(as_input, with_chunks(data_dir, 4, 6)),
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
