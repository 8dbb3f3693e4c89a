"""What is withheld from a reply, how the rest reads, and what streams."""

import asyncio
import json
import re
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import BaseModel

from faithchain import (
    AbstainedError,
    AbstainingQAChain,
    FaithfulnessMiddleware,
    ModelReplyError,
    UsageError,
    create_faithful_documents_chain,
)
from faithchain.answering.draft import Draft
from faithchain.core import steps
from faithchain.models.protocols import Reply, Support
from tests.cases import SILENT, astream

VALUES = {"question": "Who sang, and how?", "context": "It rained. Bosco sang the song."}


@pytest.fixture
def ask(openai, provider):
    def ask(reply, **options):
        provider.answer = reply
        chain = AbstainingQAChain(openai(), **options)
        answer = chain.invoke(VALUES)
        states = list(chain.stream(VALUES))
        assert states[-1] == answer
        assert all(answer.text.startswith(state.text) for state in states)
        assert all(answer.text[each.start : each.end] == each.text for each in answer.claims)
        return answer

    return ask


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Gaga wrote it. Bosco sang.", "Bosco sang."),
        ("Bosco sang.\n\nGaga wrote it. She bowed.", "Bosco sang.\n\nShe bowed."),
        ("Steps:\n1. Sing.\n2. Call Gaga.\n3. Bow.", "Steps:\n1. Sing.\n2. Bow."),
        ("1. Call Gaga. Then sing.\n2. Bow.", "1. Then sing.\n2. Bow."),
        ("Bosco sang. Guests:\n- Gaga\n\nShe bowed.", "Bosco sang.\n\nShe bowed."),
        ("Bosco sang. To hear it, run:\n```\nplay --email=a\n```", "Bosco sang."),
        ("## Star\nBosco sang.\n\n## Guest\nGaga came.", "## Star\nBosco sang."),
        ("| Who |\n|---|\n| Gaga |\n| Bosco |", "| Who |\n|---|\n| Bosco |"),
        ("Bosco sang.\n\n| Who |\n|---|\n| Gaga |", "Bosco sang."),
        ("Hello! Gaga sang. It rained. Anything else?", "I don't know"),
    ],
)
def test_what_remains_reads_well(ask, reply, text):
    answer = ask(reply)
    assert answer.text == text
    (withheld,) = answer.withheld
    assert (withheld.supported, withheld.start, withheld.evidence) == (False, None, [])
    assert ask(reply, on_unsupported="record").text == reply


def test_claims_tell_the_four_verdicts_apart(ask, provider):
    answer = ask("Hello! Bosco did. It was in Oslo. Gaga came.", on_unsupported="record")
    assert [(each.supported, each.contradicted) for each in answer.claims] == [
        (None, False),
        (True, False),
        (False, True),
        (False, False),
    ]
    assert [each.quote for each in answer.evidence] == ["Bosco sang the song."]
    assert {each.p_supported for each in answer.claims} == {None}
    assert sum("Check each sentence" in each for each in provider.prompts()[:3]) == 1


def test_a_sentence_that_the_judge_only_doubts_is_marked(ask, provider):
    provider.sureness = 0.6
    answer = ask("Bosco sang. Gaga came.")
    assert ([each.supported for each in answer.claims], answer.withheld) == ([True, False], [])


def test_each_sentence_streams_once_it_is_checked(openai, provider):
    provider.answer = "Hello! Bosco sang. Gaga came. She bowed. She left."
    texts = [state.text for state in astream(AbstainingQAChain(openai()), VALUES)]
    assert texts[0] == "Hello! Bosco sang."
    assert texts[-1] == "Hello! Bosco sang. She bowed. She left."


def test_a_cut_reply_loses_its_last_sentence_and_says_so(openai, provider):
    def cut(reply):
        provider.answer = reply
        provider.faults = [lambda body: body["choices"][0].update(finish_reason="length")]
        return AbstainingQAChain(openai()).invoke(VALUES)

    answer = cut("Bosco sang. The limit is 150")
    assert (answer.text, answer.truncated) == ("Bosco sang.", True)
    with pytest.raises(ModelReplyError, match="limit on output tokens"):
        cut("The limit is 150")


def test_an_unknown_policy_is_an_error(openai):
    with pytest.raises(UsageError, match="on_unsupported"):
        AbstainingQAChain(openai(), on_unsupported="drop")


class ByName:
    """Finds "Gaga" unsupported, so that only the splitting is under test."""

    def score(self, before, sentences):
        yield from ()
        return [
            Support("unsaid", is_sure=True)
            if "Gaga" in each
            else Support("supported", answers=True)
            for each in sentences
        ]


PARTS = [
    *(
        "Ann won. ",
        "Gaga won. ",
        "Dr. Lee paid 3.5 euros. ",
        'He said "Go. Now." ',
        "好。",
        "Do:\n",
    ),
    *("\n", "\n\n", "\n1. ", "\n2. ", "\n- ", "\n## Top\n", "See e.g. this (it. Is). "),
    *("\n| a | b |\n|---|---|\n", "| 1 | Gaga |\n", "| 2 | 3 |\n", "\n```\nrun. It\n```\n"),
]


@given(st.lists(st.sampled_from(PARTS), max_size=10), st.integers(1, 9), st.booleans())
def test_pieces_give_the_same_as_the_whole(parts, size, withholds):
    reply = f"Start. {''.join(parts)} End."
    whole, pieced = (Draft(ByName(), withholds=withholds) for _ in range(2))
    shown = []
    for piece in re.findall(f"(?s).{{1,{size}}}", reply):
        steps.run(pieced.add(piece))
        shown.append(pieced.text)
    for draft in (whole, pieced):
        steps.run(draft.close(Reply(reply)))
    assert (pieced.text, pieced.claims) == (whole.text, whole.claims)
    assert all(map(whole.text.startswith, shown))
    assert "Gaga" not in whole.text if withholds else whole.text == reply


class Out(BaseModel):
    """The answer."""

    singer: str
    notes: list[str]
    city: Literal["Oslo", "Bergen"]


WRITTEN = {"singer": "Bosco sang. Gaga came.", "notes": ["She bowed."], "city": "Oslo"}
CHECKED = Out(singer="Bosco sang.", notes=["She bowed."], city="Oslo")


@pytest.fixture(params=["json_schema", "function_calling", "parser"])
def structured(request, openai, provider):
    provider.answer = json.dumps(WRITTEN)
    if request.param == "parser":
        parser = PydanticOutputParser(pydantic_object=Out)
        return create_faithful_documents_chain(openai(), output_parser=parser)
    return create_faithful_documents_chain(
        openai().with_structured_output(Out, method=request.param)
    )


def test_structured_output_keeps_its_type(structured):
    assert structured.invoke(VALUES) == asyncio.run(structured.ainvoke(VALUES)) == CHECKED
    assert list(structured.stream(VALUES))[-1] == CHECKED
    with pytest.raises(AbstainedError):
        structured.invoke(SILENT)


def test_a_field_that_cannot_be_emptied_is_marked(openai, provider):
    provider.answer = json.dumps(WRITTEN)
    answer = AbstainingQAChain(openai().with_structured_output(Out)).invoke(VALUES)
    assert answer.parsed == CHECKED
    assert [answer.text[c.start : c.end] for c in answer.claims if not c.supported] == ["Oslo"]
    assert [each.text for each in answer.withheld] == ["Gaga came."]


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_an_agents_response_format_is_checked(openai, provider, strategy):
    def run(context):
        messages = [
            HumanMessage("Who sang?"),
            AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}]),
            ToolMessage(context, name="search", tool_call_id="1"),
        ]
        middleware = [FaithfulnessMiddleware()]
        agent = create_agent(openai(), response_format=strategy(Out), middleware=middleware)
        return agent.invoke({"messages": messages})

    provider.answer = json.dumps(WRITTEN)
    result = run(VALUES["context"])
    assert result["structured_response"] == CHECKED
    written = [(each.content, getattr(each, "tool_calls", [])) for each in result["messages"]]
    assert "Gaga" not in str(written)
    with pytest.raises(AbstainedError):
        run("It rained.")
