"""A real Ollama server with a real model, through both clients."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from faithchain import AbstainingQAChain, FaithfulnessMiddleware, ModelReplyError
from tests.cases import CONFLICT, COUNTRIES, FILLER, SILENT, Events

OFFICE = {"question": "Where is the head office?", "context": "The head office is in Bergen."}


@pytest.fixture(params=["ChatOllama", "ChatOpenAI"])
def llm(request, ollama):
    if request.param == "ChatOllama":
        return ChatOllama(model="smol", base_url=ollama, num_predict=40)
    return ChatOpenAI(model="smol", base_url=f"{ollama}/v1", api_key="none")


def test_answers_streams_and_abstains(llm):
    chain = AbstainingQAChain(llm)
    answer = chain.invoke(OFFICE)
    assert (answer.method, answer.abstained) == ("top_logprobs", False)
    assert "Bergen" in answer.text
    assert 0 < answer.p_idk < 1
    assert list(chain.stream(OFFICE))[-1].text == answer.text
    assert asyncio.run(chain.ainvoke(SILENT)).abstained


def test_choices_have_probabilities(llm):
    answer = AbstainingQAChain(llm).invoke({**SILENT, "choices": COUNTRIES})
    assert answer.abstained
    assert sum(answer.choices.values()) == pytest.approx(1)
    assert 0 < answer.option_mass <= 1


def test_a_long_context_is_read_within_the_window(ollama):
    llm, events = ChatOllama(model="smol", base_url=ollama, num_ctx=640, num_predict=40), Events()
    values = {**OFFICE, "context": [*FILLER[:8], OFFICE["context"]]}
    answer = AbstainingQAChain(llm, threshold=1).invoke(values, {"callbacks": [events]})
    assert answer.narrowed
    assert OFFICE["context"] in events.prompts[-1]
    assert max(map(len, events.prompts)) < 640 * 4


def test_silent_truncation_is_caught(ollama):
    llm = ChatOllama(model="smol", base_url=ollama, num_ctx=512)
    chain = AbstainingQAChain(llm)
    chain.pipeline.writer.window.size = (
        8192  # as when a server has less room than it is believed to
    )
    with pytest.raises(ModelReplyError, match="read only"):
        chain.invoke({**CONFLICT, "context": FILLER[:9]})


@pytest.mark.parametrize(("case", "abstained"), [(OFFICE, False), (SILENT, True)])
def test_middleware(llm, case, abstained):
    messages = [
        HumanMessage(case["question"]),
        AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}]),
        ToolMessage(case["context"], name="search", tool_call_id="1"),
    ]
    agent = create_agent(llm, middleware=[FaithfulnessMiddleware()])
    final = agent.invoke({"messages": messages})["messages"][-1]
    assert final.response_metadata["faithchain"]["abstained"] is abstained
    assert (final.text == "I don't know") is abstained
