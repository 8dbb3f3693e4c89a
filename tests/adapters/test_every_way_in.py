"""The same turn gets the same reply through every way in: sync, async and streamed."""

import asyncio
import json

import pytest

from faithchain import (
    AbstainingQAChain,
    evaluate,
)
from faithchain.evaluation.log import Log
from tests.cases import Events, astream
from tests.ways import QUESTION, ways_in

CONTEXT = "Bosco sang the song."
PARTIAL = "I don't know when it opened. Bosco sang the song."
INVENTIVE = f"{CONTEXT} Lady Gaga wrote it."
# The context, the model's reply, the options, and what the user must get.
TURNS = {
    "answered": (CONTEXT, CONTEXT, {}, CONTEXT),
    "partly answered": (CONTEXT, PARTIAL, {}, PARTIAL),
    "with an invention": (CONTEXT, INVENTIVE, {}, CONTEXT),
    "only an invention": (CONTEXT, "Lady Gaga", {}, "I don't know"),
    "recorded": (CONTEXT, INVENTIVE, {"on_unsupported": "record"}, INVENTIVE),
    "declined by the judge": ("It rained all day.", CONTEXT, {}, "I don't know"),
    "declined by the writer": (CONTEXT, "I don't know.", {}, "I don't know"),
    "declined in the app's words": (CONTEXT, "Ask HR.", {"refusal": "Ask HR."}, "Ask HR."),
}


def shown_in_events(runnable, values, config):
    async def collect():
        events = runnable.astream_events(values, config, version="v2")
        return [e["data"]["chunk"].text async for e in events if e["event"].endswith("l_stream")]

    return "".join(asyncio.run(collect()))


@pytest.mark.parametrize("judge", [None, "local"])
@pytest.mark.parametrize("turn", TURNS)
def test_in_python(openai, provider, turn, judge):
    context, provider.answer, options, expected = TURNS[turn]
    events = Events()
    config = {"callbacks": [events]}
    for way, values, mode, read, join in ways_in(openai(), context, {**options, "judge": judge}):
        assert [
            read(way.invoke(values, config)),
            read(asyncio.run(way.ainvoke(values, config))),
            join(list(way.stream(values, config, **mode))),
            join(astream(way, values, config, **mode)),
            shown_in_events(way, values, config),
        ] == [expected] * 5
    outcomes = [(each.abstained, [e.quote for e in each.evidence]) for each in events.answers]
    assert outcomes == [(False, [CONTEXT]) if CONTEXT in expected else (True, [])] * 20


@pytest.mark.parametrize("judge", [None, "local"])
def test_a_greeting_gets_the_apps_reply_less_what_it_made_up(openai, provider, judge):
    provider.answer = "Hello! Lady Gaga sang the song. How can I help?"
    for way, values, mode, read, join in ways_in(openai(), CONTEXT, {"judge": judge}, "Hello!"):
        replies = read(way.invoke(values)), join(astream(way, values, **mode))
        assert replies == ("Hello! How can I help?",) * 2


@pytest.mark.parametrize(
    "turn", [name for name, (_, _, options, _) in TURNS.items() if not options]
)
def test_ask_and_evaluate(cli, hosted, provider, tmp_path, turn):
    context, provider.answer, _, expected = TURNS[turn]
    (tmp_path / "a.txt").write_text(context)
    assert json.loads(cli("ask", QUESTION, "a.txt", "-m", hosted, "--json")[1])["text"] == expected
    row = {"question": QUESTION, "context": context, "answer": "Bosco"}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    (record,) = Log.read(evaluate("q.jsonl", hosted, methods=["faithchain"]).log).records
    assert record.text == expected


def test_with_the_embedded_judge_only_an_answer_calls_the_writer(openai, provider):
    chain = AbstainingQAChain(openai(), judge="local")
    assert chain.invoke({"question": "Who sang?", "context": "It rained all day."}).abstained
    assert provider.requests == []
    provider.answer = "Bosco did."
    assert not chain.invoke({"question": "Who sang?", "context": CONTEXT}).abstained
    assert len(provider.requests) == 1
