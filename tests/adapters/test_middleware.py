import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelFallbackMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from faithchain import FaithchainError, FaithfulnessMiddleware
from tests.cases import CONFLICT, FILLER, SILENT, Events, astream
from tests.provider.model import FACTS, MADE_UP

QUESTION = {"messages": [("human", "Who headlined the Super Bowl show?")]}
THREAD = {"configurable": {"thread_id": "1"}}


def searching(text):
    @tool(response_format="content_and_artifact")
    def search(query: str):
        """Search the news."""
        return text, [Document(text, metadata={"source": "news.md"})]

    return search


def agent_on(llm, text, *others, checkpointer=None, **options):
    middleware = [FaithfulnessMiddleware(**{"tools": ["search"], **options}), *others]
    return create_agent(llm, [searching(text)], middleware=middleware, checkpointer=checkpointer)


def said(result):
    message = result["messages"][-1]
    return message.text, message.response_metadata["faithchain"]


def streamed(chunks):
    return [each.text for each, _ in chunks if isinstance(each, AIMessage) and each.text]


def test_a_supported_answer_carries_its_evidence(openai, provider):
    events = Events()
    result = agent_on(openai(), CONFLICT["context"]).invoke(QUESTION, {"callbacks": [events]})
    text, mark = said(result)
    assert (text, mark["checked"], mark["abstained"]) == (FACTS["Bosco"], True, False)
    assert mark["evidence"][0]["metadata"] == {"source": "news.md"}
    assert mark["p_idk"] == events.answers[0].p_idk
    assert result["messages"][1].tool_calls[0]["name"] == "search"
    assert "even where you remember otherwise" in provider.prompts()[-2]


@pytest.mark.parametrize("context", [SILENT["context"], ""])
def test_an_unsupported_answer_is_replaced(openai, context):
    agent = agent_on(openai(), context)
    for result in (agent.invoke(QUESTION), asyncio.run(agent.ainvoke(QUESTION))):
        text, mark = said(result)
        assert (text, mark["abstained"], mark["evidence"]) == ("I don't know", True, [])


@pytest.mark.parametrize("logprobs", [None, False])
def test_only_the_decided_answer_streams(openai, logprobs):
    for case, text in [(CONFLICT, FACTS["Bosco"]), (SILENT, "I don't know")]:
        agent = agent_on(openai(logprobs=logprobs), case["context"])
        runs = (
            agent.stream(QUESTION, stream_mode="messages"),
            astream(agent, QUESTION, stream_mode="messages"),
        )
        for pieces in map(streamed, runs):
            assert "".join(pieces) == text


def test_no_held_token_reaches_astream_events(openai):
    async def tokens():
        events = agent_on(openai(logprobs=False), SILENT["context"]).astream_events(
            QUESTION, version="v2"
        )
        return [
            e["data"]["chunk"].text async for e in events if e["event"] == "on_chat_model_stream"
        ]

    assert "".join(asyncio.run(tokens())) == "I don't know"


def test_several_turns_over_a_checkpointer(openai, provider):
    agent = agent_on(openai(), CONFLICT["context"], checkpointer=InMemorySaver())

    def turn(text):
        return said(agent.invoke({"messages": [("human", text)]}, THREAD))[1]

    assert turn("Hello there") == {"checked": False}
    assert turn("Who headlined the Super Bowl show?")["checked"]
    provider.answer = "You are welcome!"
    assert not turn("Thanks!")["abstained"]
    provider.answer = None
    assert turn("What did she perform?")["evidence"][0]["metadata"] == {"source": "news.md"}
    provider.answer = MADE_UP
    assert all(turn(words)["abstained"] for words in ("What is her name?", "real name"))


def test_what_another_tool_did_is_context(openai, provider):
    calls = [{"name": name, "args": {"to": "Bosco"}, "id": name} for name in ("search", "mail")]
    messages = [
        HumanMessage("Mail her the news."),
        AIMessage("", tool_calls=calls),
        ToolMessage("It rained.", tool_call_id="search"),
        ToolMessage("sent", tool_call_id="mail"),
    ]
    provider.answer = "I have sent it to Bosco."
    text, mark = said(agent_on(openai(), "").invoke({"messages": messages}))
    assert (text, mark["evidence"][0]["quote"]) == (provider.answer, "sent")


def test_other_tools_alone_start_no_check(openai, caplog):
    text, mark = said(agent_on(openai(), SILENT["context"], tools=["wiki"]).invoke(QUESTION))
    assert (text, mark) == (MADE_UP, {"checked": False})
    assert "None of the retrieval tools ['wiki']" in caplog.text


def test_record_lets_the_answer_through(openai):
    text, mark = said(agent_on(openai(), SILENT["context"], on_abstain="record").invoke(QUESTION))
    assert (text, mark["abstained"], mark["fallback"]) == (MADE_UP, True, True)


def test_a_fallback_model_is_held_back_too(openai, provider):
    agent = agent_on(openai(), SILENT["context"], ModelFallbackMiddleware(openai()))
    provider.faults = [None, None, 500]
    assert streamed(agent.stream(QUESTION, stream_mode="messages")) == ["I don't know"]
    assert len(provider.requests) == 4


def test_failed_retrieval_is_not_an_abstention(openai):
    @tool
    def search(query: str):
        """Search the news."""
        raise ConnectionError("index is down")

    middleware = [FaithfulnessMiddleware(), ToolRetryMiddleware(max_retries=0)]
    with pytest.raises(FaithchainError, match="index is down"):
        create_agent(openai(), [search], middleware=middleware).invoke(QUESTION)


def test_results_past_the_window_are_answered_from_the_part_that_matters(openai, provider):
    llm = openai(profile={"max_input_tokens": 1024})
    text, mark = said(agent_on(llm, "\n".join([*FILLER, CONFLICT["context"]])).invoke(QUESTION))
    assert (text, mark["narrowed"]) == (FACTS["Bosco"], True)
    assert max(map(len, provider.prompts()[-2:])) < 1024 * 4


def test_a_summary_is_not_mistaken_for_the_question(openai, provider):
    summarise = SummarizationMiddleware(openai(), trigger=("messages", 3), keep=("messages", 2))
    result = agent_on(openai(), CONFLICT["context"], summarise).invoke(QUESTION)
    assert "summary" in result["messages"][0].text
    assert "Question: Who headlined the Super Bowl show?" in provider.prompts()[-3]


def test_a_blocked_final_answer_is_an_error(openai, provider):
    provider.faults = [
        None,
        None,
        lambda body: body["choices"][0].update(finish_reason="content_filter"),
    ]
    with pytest.raises(FaithchainError, match="blocked"):
        agent_on(openai(), CONFLICT["context"]).invoke(QUESTION)


def test_a_model_that_always_streams_can_decline(openai):
    assert said(agent_on(openai(streaming=True), SILENT["context"]).invoke(QUESTION))[1][
        "abstained"
    ]


def test_messages_that_other_middleware_cleared_are_not_taken_for_a_cut_prompt(openai):
    def searched(text, number):
        call = {"name": "search", "args": {"query": "it"}, "id": number}
        return [AIMessage("", tool_calls=[call]), ToolMessage(text, tool_call_id=number)]

    messages = [
        HumanMessage("What is in the depots?"),
        *searched(" ".join(FILLER), "1"),
        AIMessage("Lentils."),
        HumanMessage(CONFLICT["question"]),
        *searched(" ".join([CONFLICT["context"], *FILLER[:3]]), "2"),
    ]
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=100, keep=1)])
    agent = agent_on(openai(profile={"max_input_tokens": 100_000}), "", editing)
    assert said(agent.invoke({"messages": messages}))[0] == FACTS["Bosco"]
