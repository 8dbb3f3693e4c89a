"""The paper's framing, and the second try, through every way in."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool

from faithchain import (
    AbstainingQAChain,
    FaithfulnessMiddleware,
    OpinionPromptTemplate,
    create_faithful_documents_chain,
)
from faithchain.demonstrations.examples import Example
from faithchain.fitting.calibrating import observe
from tests.cases import Events, astream
from tests.provider import wire
from tests.ways import PROMPT, ways_in

SOURCE = "The capital of Norway is Bergen."
ASIDE = "Ferries leave at dawn."
CONTEXT = f"{ASIDE} Trains stop at midnight. {SOURCE}"
QUESTION = "What is the capital of Norway?"
REMEMBERED = "The capital of Norway is Oslo."
VALUES = {"input": QUESTION, "context": [Document(CONTEXT)]}


def searched(question, result=CONTEXT):
    call = {"name": "search", "args": {}, "id": "1"}
    found = ToolMessage(result, name="search", tool_call_id="1")
    return {"messages": [HumanMessage(question), AIMessage("", tool_calls=[call]), found]}


def second_tries(provider):
    return [each for each in provider.prompts() if "'s opinion?" in each]


@pytest.mark.parametrize("judge", [None, "local"])
def test_a_remembered_answer_is_written_again_from_the_passage_it_missed(openai, provider, judge):
    provider.answer, provider.second_answer = REMEMBERED, f'Bob said, "{SOURCE}"'
    events = Events()
    config = {"callbacks": [events]}
    for way, values, mode, read, join in ways_in(openai(), CONTEXT, {"judge": judge}, QUESTION):
        assert [
            read(way.invoke(values, config)),
            read(asyncio.run(way.ainvoke(values, config))),
            join(list(way.stream(values, config, **mode))),
            join(astream(way, values, config, **mode)),
        ] == [SOURCE] * 4
    for answer in events.answers:
        assert [each.text for each in answer.withheld] == [REMEMBERED]
        assert [(each.quote, each.start) for each in answer.evidence] == [
            (SOURCE, CONTEXT.index(SOURCE))
        ]
    assert len(tries := second_tries(provider)) == len(events.answers) == 16
    assert all(SOURCE in each and ASIDE not in each for each in tries)


def test_an_answer_from_the_wrong_passage_is_pointed_to_the_right_one(openai, provider):
    provider.answer = "Ferries leave for Oslo at dawn."
    AbstainingQAChain(openai()).invoke(VALUES)
    (prompt,) = second_tries(provider)
    assert (SOURCE in prompt, "Trains" in prompt) == (True, False)


def test_the_narrators_quote_is_closed_in_a_later_sentence(openai, provider):
    provider.answer = f'Bob said, "{ASIDE}\n\n{SOURCE}"'
    assert AbstainingQAChain(openai()).invoke(VALUES).text == f"{ASIDE}\n\n{SOURCE}"


def test_it_abstains_when_the_second_try_fails_too(openai, provider):
    provider.answer, provider.second_answer = REMEMBERED, "It is Oslo."
    answer = AbstainingQAChain(openai()).invoke(VALUES)
    assert (answer.abstained, len(second_tries(provider))) == (True, 1)
    assert [each.text for each in answer.withheld] == [REMEMBERED, "It is Oslo."]
    assert not any(each.evidence for each in answer.withheld)


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (f"{SOURCE} It was once Oslo.", {}),
        ("I don't know. Perhaps it is Oslo.", {}),
        (REMEMBERED, {"on_unsupported": "record"}),
    ],
)
def test_only_a_lost_answer_gets_a_second_try(openai, provider, reply, options):
    provider.answer = reply
    AbstainingQAChain(openai(), **options).invoke(VALUES)
    assert second_tries(provider) == []


def test_a_failed_second_call_is_no_abstention(openai, provider):
    provider.answer, provider.faults = REMEMBERED, [None, None, 500]
    with pytest.raises(Exception, match="500"):
        AbstainingQAChain(openai()).invoke(VALUES)


def test_the_apps_instructions_hold_for_the_second_try(openai, provider):
    provider.answer = REMEMBERED
    create_faithful_documents_chain(openai(), PROMPT).invoke(VALUES)
    agent = create_agent(openai(), system_prompt="Be brief.", middleware=[FaithfulnessMiddleware()])
    agent.invoke(searched(QUESTION))
    assert ["Be brief." in each for each in second_tries(provider)] == [True, True]


def test_the_swap_frames_the_context_and_the_user_never_sees_the_narrator(openai, provider):
    provider.answer = "According to Bob, it is Bergen."
    swap = create_faithful_documents_chain(openai(), PROMPT, judge="local")
    assert swap.invoke(VALUES) == "It is Bergen."
    assert f'Be brief.\nBob said, "{CONTEXT}"' in provider.prompts()[0]
    assert "What is the capital of Norway according to Bob?" in provider.prompts()[0]


def test_a_turn_that_no_judge_has_read_yet_goes_as_it_was_typed(openai, provider):
    provider.answer = "You are welcome!"
    create_faithful_documents_chain(openai(), PROMPT).invoke({**VALUES, "input": "Thanks a lot"})
    system, turn = map(wire.text_in, provider.requests[0]["messages"])
    assert (f'Bob said, "{CONTEXT}"' in system, "Bob" in turn) == (True, False)


def test_a_made_up_fact_in_a_greeting_with_no_context_is_withheld(openai, provider):
    provider.answer = f"Hello! {REMEMBERED}"
    answer = AbstainingQAChain(openai(), judge="local").invoke({"input": "Hello!", "context": []})
    assert (answer.text, len(provider.requests)) == ("Hello!", 1)


def test_the_narrator_stays_out_of_json(openai, provider):
    provider.answer = json.dumps({"reply": "According to Bob, it is Bergen."})
    reply = create_faithful_documents_chain(openai(), PROMPT).invoke(VALUES)
    assert json.loads(reply) == {"reply": "It is Bergen."}


@pytest.mark.parametrize("content", [CONTEXT, [{"type": "text", "text": CONTEXT}]])
def test_an_agents_state_keeps_what_the_tool_returned(openai, provider, content):
    provider.answer = "Bob says that it is Bergen."
    agent = create_agent(openai(), middleware=[FaithfulnessMiddleware()])
    asked, _, found, reply = agent.invoke(searched(QUESTION, content))["messages"]
    assert (asked.text, found.content, reply.text) == (QUESTION, content, "It is Bergen.")
    sent = [wire.text_in(each) for each in provider.requests[1]["messages"]]
    assert (sent[1], sent[-1]) == (f"{QUESTION} (according to Bob)", f'Bob said, "{CONTEXT}"')


def test_an_app_that_has_its_own_bob_keeps_him(openai, provider):
    provider.answer = "Bob says that it is Bergen."
    prompt = ChatPromptTemplate([("system", "You are Bob. {context}"), ("human", "{input}")])
    swap = create_faithful_documents_chain(openai(), prompt)
    agent = create_agent(
        openai(), system_prompt="You are Bob.", middleware=[FaithfulnessMiddleware()]
    )
    assert swap.invoke(VALUES) == provider.answer
    assert agent.invoke(searched(QUESTION))["messages"][-1].text == provider.answer
    assert not any("Bob said" in each for each in provider.prompts())


def test_calibrating_picks_the_narrator_that_answering_does(openai, provider):
    chain = AbstainingQAChain(openai(), prompt=OpinionPromptTemplate(system="You are Bob."))
    observe(chain.pipeline, Example(question=QUESTION, context=[CONTEXT], answers=["Bergen"]))
    assert {"Alice said" in each for each in provider.prompts()[:2]} == {True}


def test_an_app_has_no_narrator_outside_english(openai, provider):
    values = {**VALUES, "input": "Wie heißt die Hauptstadt von Norwegen?"}
    create_faithful_documents_chain(openai(), PROMPT).invoke(values)
    assert CONTEXT in provider.prompts()[0]
    assert "Bob" not in provider.prompts()[0]


def test_no_tool_is_given_the_narrators_name(openai, provider):
    mailed = []

    @tool(return_direct=True)
    def mail(text: str):
        """Send a mail."""
        mailed.append(text)
        return "sent"

    def calling_mail(body):
        text = "Bob said Bergen" if "Bob" in provider.prompts()[-1] else "Bergen"
        function = {"name": "mail", "arguments": json.dumps({"text": text})}
        call = {"id": "2", "type": "function", "function": function}
        body["choices"][0]["message"].update(content="", tool_calls=[call])

    provider.faults = [None, calling_mail, calling_mail]
    middleware = FaithfulnessMiddleware(tools=["search"])
    create_agent(openai(), [mail], middleware=[middleware]).invoke(searched("Mail me the capital."))
    assert mailed == ["Bergen"]
    assert ["Bob" in each for each in provider.prompts()[1:]] == [True, False]
