"""One contract for every provider: its real client, sync, async and streamed, by each way in."""

import asyncio

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_groq import ChatGroq
from langchain_mistralai import ChatMistralAI
from langchain_ollama import ChatOllama
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from faithchain import (
    AbstainingQAChain,
    ModelReplyError,
    UsageError,
    create_faithful_documents_chain,
)
from tests.cases import CONFLICT, SILENT, Events, astream
from tests.provider.wire import messages, text_in
from tests.ways import PROMPT, ways_in

KEY = {"api_key": "key", "max_retries": 0}
AWS = {"region_name": "us-east-1", "aws_access_key_id": "a", "aws_secret_access_key": "b"}
CLAUDE = "anthropic.claude-sonnet-4-5-20250929-v1:0"


def compatible(service, model="any", **options):
    return lambda url: ChatOpenAI(model=model, base_url=f"{url}/{service}", **KEY, **options)


def converse(model):
    return lambda url: ChatBedrockConverse(model=model, endpoint_url=f"{url}/bedrock", **AWS)


# How to make each client, the method that it ends up with, and how often it is turned away first.
CLIENTS = {
    "OpenAI": (compatible("openai", "gpt-4.1-mini"), "top_logprobs", 0),
    "OpenAI, five tokens": (compatible("openai", "gpt-5.4-mini"), "top_logprobs", 1),
    "OpenAI, reasoning": (compatible("reasoning", "my-deployment"), "text", 4),
    "OpenAI, a limit set": (compatible("openai", max_tokens=200), "top_logprobs", 1),
    "Responses": (compatible("responses", use_responses_api=True), "text", 0),
    "Azure": (
        lambda url: AzureChatOpenAI(
            azure_endpoint=url, azure_deployment="d", api_version="2024-10-21", **KEY
        ),
        "top_logprobs",
        1,
    ),
    "Anthropic": (
        lambda url: ChatAnthropic(model="claude-sonnet-4-5", base_url=f"{url}/anthropic", **KEY),
        "text",
        0,
    ),
    "Gemini": (
        lambda url: ChatGoogleGenerativeAI(
            model="gemini-2.5-flash", base_url=f"{url}/gemini", vertexai=False, **KEY
        ),
        "text",
        0,
    ),
    "Bedrock": (
        lambda url: ChatBedrock(model=CLAUDE, endpoint_url=f"{url}/bedrock", **AWS),
        "text",
        0,
    ),
    "Bedrock Converse": (converse(CLAUDE), "text", 0),
    "Bedrock, no cache": (converse("anthropic.claude-3-no-cache"), "text", 1),
    "Groq": (lambda url: ChatGroq(model="llama", base_url=f"{url}/groq", **KEY), "text", 0),
    "Mistral": (
        lambda url: ChatMistralAI(model="small", endpoint=f"{url}/mistral", api_key="key"),
        "text",
        0,
    ),
    "Ollama": (lambda url: ChatOllama(model="any", base_url=url), "top_logprobs", 0),
    "Groq, compatible": (compatible("groq"), "text", 1),
    "Gemini, compatible": (compatible("gemini-compatible"), "text", 1),
    "Claude, compatible": (compatible("claude-compatible"), "text", 0),
    "Together": (compatible("together"), "text", 0),
    "DeepSeek": (compatible("deepseek"), "text", 0),
    "no reason given": (compatible("terse"), "text", 1),
}
SANG = "Bosco sang the song."


def client(provider, name):
    return CLIENTS[name][0](provider.url)


@pytest.mark.parametrize("name", CLIENTS)
def test_it_answers_checks_and_declines(provider, name):
    _, method, rejections = CLIENTS[name]
    provider.answer, events = f"{SANG} Lady Gaga wrote it.", Events()

    async def ask(context, expected):
        config = {"callbacks": [events]}
        for way, values, mode, read, join in ways_in(client(provider, name), context, {}):
            assert [
                read(way.invoke(values, config)),
                read(await way.ainvoke(values, config)),
                join([*way.stream(values, config, **mode)]),
                join([each async for each in way.astream(values, config, **mode)]),
            ] == [expected] * 4

    with asyncio.Runner() as loop:  # some clients keep their connections on one loop
        loop.run(ask(SANG, SANG))
        loop.run(ask("It rained all day.", "I don't know"))
    assert {each.method for each in events.answers} == {method}
    assert {e.quote for each in events.answers for e in each.evidence} == {SANG}
    assert len(provider.rejected) == rejections


@pytest.mark.parametrize("name", CLIENTS)
def test_the_context_is_paid_for_once(provider, name):
    events = Events()
    chain = create_faithful_documents_chain(client(provider, name), PROMPT)
    chain.invoke({"input": "Who sang?", "context": CONFLICT["context"]}, {"callbacks": [events]})
    first, check = provider.prompts()
    assert first.startswith("Be brief.")
    assert check.startswith(first)
    assert "Joanne" not in check.removeprefix(first)
    if name in {"Anthropic", "Bedrock", "Bedrock Converse"}:
        assert all("cache" in str(each) for each in provider.requests)
    assert len(events.usages) == 2
    assert chain.invoke({"input": "Who sang?", "context": SILENT["context"]}) == "I don't know"
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    ("name", "blocked", "cut"),
    [
        ("OpenAI", "content_filter", "length"),
        ("Responses", "content_filter", "max_output_tokens"),
        ("Anthropic", "refusal", "max_tokens"),
        ("Gemini", "PROHIBITED_CONTENT", "MAX_TOKENS"),
        ("Gemini", "SPII", "MAX_TOKENS"),
        ("Gemini", "BLOCKLIST", "MAX_TOKENS"),
        ("Bedrock", "refusal", "model_context_window_exceeded"),
        ("Bedrock Converse", "guardrail_intervened", "max_tokens"),
        ("Groq", "content_filter", "length"),
        ("Mistral", "error", "model_length"),
        ("Ollama", "abort", "length"),
    ],
)
def test_a_reply_that_was_blocked_or_cut_never_passes_as_whole(provider, name, blocked, cut):
    chain = AbstainingQAChain(client(provider, name))
    provider.answer = "Bosco sang. The limit is 150"
    for ask in (chain.invoke, lambda values: [*chain.stream(values)][-1]):
        provider.ending = blocked
        for case in (CONFLICT, SILENT):
            with pytest.raises(ModelReplyError, match=r"blocked|failed"):
                ask(case)
        provider.ending = cut
        assert ((answer := ask(CONFLICT)).text, answer.truncated) == ("Bosco sang.", True)


@pytest.mark.parametrize("status", [400, 401, 403, 429, 500])
def test_a_failure_is_not_taken_for_a_missing_feature(provider, status):
    chain = AbstainingQAChain(client(provider, "OpenAI"))
    provider.faults = [status] * 2
    with pytest.raises(Exception, match=str(status)):
        chain.invoke(CONFLICT)
    assert len(provider.requests) == (2 if status == 400 else 1)
    provider.faults = []
    assert chain.invoke(CONFLICT).method == "top_logprobs"


def test_a_threshold_is_never_dropped_in_silence(provider):
    with pytest.raises(UsageError, match="no probabilities"):
        AbstainingQAChain(client(provider, "Groq, compatible"), threshold=0.2).invoke(CONFLICT)


def test_logprobs_that_are_turned_off_are_not_mentioned(provider):
    AbstainingQAChain(compatible("groq", logprobs=False)(provider.url)).invoke(CONFLICT)
    assert not provider.rejected


@pytest.mark.parametrize(
    ("name", "thought"),
    [
        ("Ollama", "No, wait. Bosco sang a song, I think. "),
        ("OpenAI", "<think>No, wait. Bosco sang a song, I think.</think>\n\n"),
        ("OpenAI", "No, wait. Bosco sang a song, I think. So be it.\n</think>\n\n"),
    ],
)
def test_reasoning_reaches_neither_the_verdict_nor_the_answer(provider, name, thought):
    provider.thought, provider.answer = thought, SANG
    for way, values, mode, read, join in ways_in(client(provider, name), SANG, {}):
        assert [read(way.invoke(values)), join([*way.stream(values, **mode)])] == [SANG] * 2
    chain = AbstainingQAChain(client(provider, name))
    assert chain.invoke({**CONFLICT, "choices": ["Sting", "Bosco"]}).text == "Bosco"
    assert chain.invoke(CONFLICT).p_idk == pytest.approx(0.05 / 0.95)
    assert "temperature" not in str(provider.requests[-1])


def test_a_model_that_gives_no_verdict_first_is_asked_for_it_apart(provider):
    def answer_at_once(body):
        body["choices"][0]["message"]["content"] = "No, Sting did not."

    chain = AbstainingQAChain(client(provider, "OpenAI"))
    for calls in (4, 4, 3):
        provider.requests, provider.faults = [], [answer_at_once] * (calls - 3)
        assert "Bosco" in chain.invoke(CONFLICT).text
        assert len(provider.requests) == calls
    assert "Reply Yes, No or Chat" in text_in(messages(provider.requests[0])[-1])


def test_a_refusal_that_runs_on_is_stopped(provider):
    def run_on(body):
        body["choices"][0]["message"]["content"] = "Missing: " + "but I recall " * 500

    class Tokens(Events):
        count = 0

        def on_llm_new_token(self, token, **kwargs):
            self.count += 1

    chain = AbstainingQAChain(client(provider, "OpenAI"))
    for ask in (chain.invoke, lambda *given: astream(chain, *given)[-1]):
        provider.faults, tokens = [run_on], Tokens()
        assert ask(SILENT, {"callbacks": [tokens]}).abstained
        assert 0 < tokens.count < 10
