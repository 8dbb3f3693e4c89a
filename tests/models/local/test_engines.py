"""The fast paths against plain transformers."""

import pytest
import torch
import transformers
from scipy.spatial.distance import jensenshannon
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    Phi3Config,
    Phi3ForCausalLM,
)

from faithchain.models.local.causal_engine import CausalEngine
from faithchain.models.local.seq2seq_engine import Seq2SeqEngine
from faithchain.models.local.weights import load_model
from tests.cases import CONFLICT, SMALL_CAUSAL, SMALL_SEQ2SEQ

PROMPT = f"{CONFLICT['context']}\nQ: {CONFLICT['question']}?\nA: The"
# "atre" forms one token with the end of the prompt.
REPLIES = [" singer Bosco", " band", "atre", " show was headlined by Lady Gaga"]


def plain_causal_scores(model, tokenizer, prompt):
    wholes = [tokenizer(prompt + reply).input_ids for reply in REPLIES]
    start = len(tokenizer(prompt).input_ids) - 1
    with torch.inference_mode():
        rows = [model(torch.tensor([whole])).logits[0].log_softmax(-1) for whole in wholes]
    return [
        sum(float(row[at - 1, whole[at]]) for at in range(start, len(whole)))
        for row, whole in zip(rows, wholes, strict=True)
    ]


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL_CAUSAL)


@pytest.fixture(scope="module")
def plain():
    return AutoModelForCausalLM.from_pretrained(SMALL_CAUSAL, dtype=torch.float32)


@pytest.mark.parametrize("pack", [True, False])
def test_causal_scores_match_a_forward_pass_cached_or_not(plain, tokenizer, pack):
    engine = CausalEngine(load_model(AutoModelForCausalLM, SMALL_CAUSAL, pack=pack), tokenizer)
    for prompt in (
        PROMPT,
        PROMPT,
        PROMPT.replace("who performed", "who sang"),
        "The"[:2] + "e x The",
    ):
        expected = plain_causal_scores(plain, tokenizer, prompt)
        assert engine.score(prompt, REPLIES) == pytest.approx(expected, abs=1e-3)


def test_guessing_ahead_leaves_greedy_decoding_as_it_is(plain, tokenizer):
    prompt = f"{CONFLICT['context']}\nIn short: The Super Bowl LI"
    inputs = tokenizer(prompt, return_tensors="pt")
    expected = plain.generate(**inputs, max_new_tokens=20, do_sample=False)[0, -20:].tolist()
    engine = CausalEngine(plain, tokenizer)
    assert list(engine.generate(prompt, 7)) == expected[:7]
    assert list(engine.generate(prompt, 20)) == expected


def test_context_aware_decoding_follows_its_formula(plain, tokenizer):
    closed_book = "The capital of France is"
    prompt = f"Bosco sang in Lyon. {closed_book}"
    engine, expected = CausalEngine(plain, tokenizer), []
    for _ in range(6):
        with torch.inference_mode():
            read, recalled = (
                plain(torch.tensor([engine.encode(each) + expected])).logits[0, -1].softmax(-1)
                for each in (prompt, closed_book)
            )
        alpha = jensenshannon(read, recalled) ** 2
        scores = (1 + alpha) * read.log() - alpha * recalled.log()
        expected.append(int(scores.where(read >= read.max() / 100, -torch.inf).argmax()))
    reply = list(engine.generate(prompt, 6, engine.away_from(closed_book)))
    assert reply == expected != list(engine.generate(prompt, 6))


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [("Mistral", {"sliding_window": 8}), ("Qwen2", {}), ("GPT2", {}), ("Bloom", {})],
)
def test_other_architectures(architecture, settings, tokenizer, tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    more = {"intermediate_size": 32, "num_key_value_heads": 2, "vocab_size": len(tokenizer)}
    torch.manual_seed(0)
    config = getattr(transformers, f"{architecture}Config")(**sizes, **more, **settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(tmp_path)
    engine = CausalEngine(load_model(AutoModelForCausalLM, str(tmp_path)), tokenizer)
    expected = plain_causal_scores(model, tokenizer, PROMPT)
    assert engine.score(PROMPT, REPLIES) == pytest.approx(expected, abs=1e-3)
    assert len(list(engine.generate(PROMPT, 5))) == 5


def test_seq2seq_scores_and_replies_match_transformers():
    tokenizer = AutoTokenizer.from_pretrained(SMALL_SEQ2SEQ)
    model = AutoModelForSeq2SeqLM.from_pretrained(SMALL_SEQ2SEQ)
    inputs, replies = tokenizer(PROMPT, return_tensors="pt"), ["no", "Bosco", "I don't know"]
    expected = []
    for reply in replies:
        labels = tokenizer(reply, add_special_tokens=False, return_tensors="pt").input_ids
        expected.append(-model(**inputs, labels=labels).loss.item() * labels.shape[1])
    engine = Seq2SeqEngine(load_model(AutoModelForSeq2SeqLM, SMALL_SEQ2SEQ), tokenizer)
    assert engine.score(PROMPT, replies) == pytest.approx(expected, abs=2e-2)
    assert Seq2SeqEngine(model, tokenizer).score(PROMPT, replies) == pytest.approx(
        expected, abs=1e-3
    )
    assert list(engine.generate(PROMPT, 20)) == model.generate(**inputs)[0, 1:-1].tolist()


def test_long_rope_is_not_served_from_a_cache_made_below_its_original_length():
    tokenizer = AutoTokenizer.from_pretrained(SMALL_CAUSAL)
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
    torch.manual_seed(0)
    config = Phi3Config(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        original_max_position_embeddings=8,
        max_position_embeddings=64,
        rope_parameters=rope | {"rope_theta": 100.0},
        initializer_range=1.0,
    )
    model = Phi3ForCausalLM(config).eval()
    engine, short = CausalEngine(model, tokenizer), "One two three four five"
    engine.score(short, [" six"])
    fresh = CausalEngine(model, tokenizer).score(short * 3, [" six"])
    assert engine.score(short * 3, [" six"]) == pytest.approx(fresh, abs=1e-3)
    tokens = engine.encode(short)
    for _ in range(10):
        tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    assert [*engine.generate(short, 10)] == tokens[-10:]
