"""Scoring choices, against lm-eval."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from evals.speed.timing import race, seconds
from faithchain import AbstainingQAChain, OpinionPromptTemplate
from faithchain.evaluation.datasets import DATASETS
from faithchain.models.local.causal_engine import CausalEngine
from faithchain.models.local.engine import Engine
from faithchain.models.local.seq2seq_engine import Seq2SeqEngine

CAUSAL, SEQ2SEQ = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"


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
            for item in task.items[:7]
        ]
        yield _against_lm_eval(name, rounds, ", after three demonstrations" * bool(lead))


def chain_choices(data_dir: Path | None) -> Iterator[str]:
    """What users call: `batch` on SmolLM2-360M. lm-eval gets its fastest dtype and batch size."""
    name = "HuggingFaceTB/SmolLM2-360M-Instruct"
    items = DATASETS["realtime-qa"](data_dir, "test", 7).items[:10]
    rounds = [[each.as_input() for each in items[at : at + 2]] for at in range(0, 10, 2)]
    prompt, tokenizer = OpinionPromptTemplate(style="opinion"), AutoTokenizer.from_pretrained(name)
    peers = [
        HFLM(model, tokenizer=tokenizer, batch_size=size, max_length=4096)
        for dtype in (torch.bfloat16, torch.float32)
        for model in [AutoModelForCausalLM.from_pretrained(name, dtype=dtype)]
        for size in (1, 5)
    ]

    def ask(peer: Any, inputs: list[dict[str, Any]]) -> None:
        requests = [
            Instance("loglikelihood", {}, (prompt.format(**each), f" {choice}"), 0)
            for each in inputs
            for choice in [*each["choices"], "I don't know"]
        ]
        peer.loglikelihood(requests, disable_tqdm=True)

    best = min(peers, key=lambda peer: seconds(ask, peer, rounds[0][:1]))
    for judge in (name, "local"):
        chain = AbstainingQAChain(name, judge=judge)
        work = f"`batch` of two with five choices, judged by {judge}; lm-eval"
        yield f"{race(work, chain.batch, partial(ask, best), rounds)} {best.model.dtype}"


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
    return f"{row} scores within {gap:.0e}"
