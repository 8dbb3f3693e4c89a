"""A real Ollama and a real llama.cpp server, with SmolLM2-360M. It is too small to judge well."""

import asyncio
from functools import partial

import pytest
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from faithchain import AbstainingQAChain, ModelReplyError
from tests.cases import CONFLICT, COUNTRIES, FILLER, SILENT, Events
from tests.ways import ways_in

OFFICE = {"question": "Where is the head office?", "context": "The head office is in Bergen."}


@pytest.fixture(params=["ChatOllama", "Ollama's /v1", "llama.cpp"])
def client(request, ollama):
    if request.param == "ChatOllama":
        return partial(ChatOllama, model="smol", base_url=ollama, temperature=0)
    url = request.getfixturevalue("llama_cpp") if request.param == "llama.cpp" else ollama
    return partial(ChatOpenAI, model="smol", base_url=f"{url}/v1", api_key="none", temperature=0)


def test_every_way_in(client):
    events, local = Events(), {"judge": "local"}

    async def ask():
        config = {"callbacks": [events]}
        chain, swap, _, agent = ways_in(client(), OFFICE["context"], local, OFFICE["question"])
        for way, values, mode, read, join in (chain, swap, agent):
            assert "Bergen" in read(way.invoke(values, config))
            assert "Bergen" in read(await way.ainvoke(values, config))
            assert "Bergen" in join([*way.stream(values, config, **mode)])

    asyncio.run(ask())
    assert [each.claims[0].supported for each in events.answers] == [True] * 9


def test_the_server_as_its_own_judge(client):
    events, record = Events(), {"on_abstain": "record"}
    _, (swap, values, *_), *_ = ways_in(client(), OFFICE["context"], record, OFFICE["question"])
    assert "Bergen" in "".join(swap.stream(values, {"callbacks": [events]}))
    (answer,) = events.answers
    assert (answer.method, len(events.prompts) > 1) == ("top_logprobs", True)
    assert answer.claims


def test_choices_have_probabilities(client):
    answer = AbstainingQAChain(client()).invoke({**SILENT, "choices": COUNTRIES})
    assert sum(answer.choices.values()) == pytest.approx(1)
    assert 0 < answer.option_mass <= 1


def test_a_small_model_without_logprobs_can_always_be_read(client):
    chain = AbstainingQAChain(client(logprobs=False))
    assert chain.invoke({**SILENT, "choices": COUNTRIES}).method == "text"


def test_a_long_context_is_read_within_the_window(ollama):
    llm, events = ChatOllama(model="smol", base_url=ollama, num_ctx=640), Events()
    values = {**OFFICE, "context": [*FILLER[:8], OFFICE["context"]]}
    answer = AbstainingQAChain(llm, judge="local").invoke(values, {"callbacks": [events]})
    assert answer.narrowed
    assert OFFICE["context"] in events.prompts[0]
    assert max(map(len, events.prompts)) < 640 * 4


def test_silent_truncation_is_caught(ollama):
    llm = ChatOllama(model="smol", base_url=ollama, num_ctx=512)
    chain = AbstainingQAChain(llm)
    chain.pipeline.writer.window.size = 8192  # as when a server has less room than it seems to
    with pytest.raises(ModelReplyError, match="read only"):
        chain.invoke({**CONFLICT, "context": FILLER[:9]})
