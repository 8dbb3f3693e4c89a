"""Models in process: against lm-eval on choices, and against the stuff chain on free-form."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.documents import Document
from langchain_core.prompts import PromptTemplate
from langchain_huggingface import HuggingFacePipeline
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from evals.speed.timing import race, seconds
from faithchain import AbstainingQAChain, OpinionPromptTemplate
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.methods import ORDINARY_PROMPT
from faithchain.evaluation.task import shuffled
from faithchain.examples import Example, is_correct
from faithchain.local.causal import CausalEngine
from faithchain.local.engine import Engine
from faithchain.local.seq2seq import Seq2SeqEngine

CAUSAL, SEQ2SEQ = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
READER = "HuggingFaceTB/SmolLM2-360M-Instruct"


def choices(data_dir: Path | None) -> Iterator[str]:
    """RealTime QA's five options in fp32. The scores must agree with lm-eval's."""
    task = DATASETS["realtime-qa"](data_dir, "test", 7)
    prompt = OpinionPromptTemplate(style="opinion")
    shown = "".join(
        f"{prompt.format(**each.as_input())} {each.as_demonstration()['answer']}\n\n"
        for each in task.pools["fixed"]()
    )
    for name, lead in [(CAUSAL, ""), (SEQ2SEQ, ""), (CAUSAL, shown)]:
        space = " " * (name == CAUSAL)
        rounds = [
            (
                lead + prompt.format(**item.as_input()),
                [space + each for each in [*item.choices, "I don't know"]],
            )
            for item in task.items[:5]
        ]
        yield _against_lm_eval(name, rounds, ", after three demonstrations" * bool(lead))


def _against_lm_eval(name: str, rounds: list[tuple[str, list[str]]], note: str) -> str:
    kind = AutoModelForCausalLM if name == CAUSAL else AutoModelForSeq2SeqLM
    model, tokenizer = (
        kind.from_pretrained(name, dtype=torch.float32),
        AutoTokenizer.from_pretrained(name),
    )
    output_layer = model.lm_head.weight
    peers = [HFLM(model, tokenizer=tokenizer, batch_size=size, max_length=4096) for size in (1, 5)]
    model.lm_head.weight = output_layer  # lm-eval ties it to the embeddings, which ruins Flan-T5
    engine: Engine = (CausalEngine if name == CAUSAL else Seq2SeqEngine)(model, tokenizer)
    ours: list[float] = []
    theirs: list[float] = []

    def ask(peer: Any, scores: list[float], asked: tuple[str, list[str]]) -> None:
        requests = [Instance("loglikelihood", {}, (asked[0], each), 0) for each in asked[1]]
        scores += [score for score, _ in peer.loglikelihood(requests, disable_tqdm=True)]

    best = min(peers, key=lambda peer: seconds(ask, peer, [], rounds[0]))
    row = race(
        f"five choices, {Path(name).name}{note}; lm-eval",
        lambda asked: ours.extend(engine.score(*asked)),
        partial(ask, best, theirs),
        rounds,
    )
    gap = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    if gap > 1e-3:
        raise AssertionError(f"{name} is {gap} away from lm-eval")
    return f"{row} scores within {gap:.0e} |"


def free_form(data_dir: Path | None) -> Iterator[str]:
    """An NQ question over its passage and others, with each side's defaults."""
    pool = shuffled(nq.questions(data_dir, "test"), 7)
    llm = HuggingFacePipeline.from_model_id(
        READER,
        "text-generation",
        pipeline_kwargs={"max_new_tokens": 64, "do_sample": False},
        model_kwargs={"dtype": torch.float32},
    )
    turn = [{"role": "user", "content": ORDINARY_PROMPT}]
    template = llm.pipeline.tokenizer.apply_chat_template(
        turn, tokenize=False, add_generation_prompt=True
    )
    plain = create_stuff_documents_chain(
        llm.bind(skip_prompt=True), PromptTemplate.from_template(template)
    )
    chain = AbstainingQAChain(READER)
    for size in (4, 16):
        rounds = [
            (group[0], shuffled([Document(each.context[0]) for each in group], start))
            for start in range(0, 6 * size, size)
            if (group := pool[start : start + size])
        ]
        right: tuple[list[bool], list[bool]] = [], []
        ours, theirs = (partial(_ask, *pair) for pair in zip((chain, plain), right, strict=True))
        row = race(f"{size} chunks, {Path(READER).name}; the stuff chain", ours, theirs, rounds)
        yield f"{row} right: {sum(right[0])} against {sum(right[1])} of {len(rounds)} |"


def _ask(chain: Any, right: list[bool], asked: tuple[Example, list[Document]]) -> None:
    example, documents = asked
    reply = chain.invoke({"question": example.question, "context": documents})
    right.append(is_correct(example, str(reply)))
