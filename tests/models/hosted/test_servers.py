"""What is sent to each kind of server, and what becomes of its faults."""

import asyncio

import openai as openai_library
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.chat_models import init_chat_model
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel, FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import AzureChatOpenAI

from faithchain import AbstainingQAChain, ModelReplyError, UsageError
from faithchain.models.hosted.logprobs import label_weights
from faithchain.models.hosted.server import read_option
from faithchain.prompts.input import LETTERS
from tests.cases import CONFLICT, COUNTRIES, FILLER, SILENT, astream


def method(llm):
    return AbstainingQAChain(llm).invoke({"question": "Who?", "context": ""}).method


def change(**fields):
    return lambda body: body["choices"][0].update(fields)


def said(text):
    return {"role": "assistant", "content": text}


def no_at(logprob):
    top = [{"token": "No", "logprob": logprob}]
    return change(logprobs={"content": [{"token": "No", "top_logprobs": top}]})


def test_spellings_of_an_option_add_up(openai):
    answer = AbstainingQAChain(openai()).invoke({**CONFLICT, "choices": ["Lady Gaga", "Bosco"]})
    assert answer.option_mass == pytest.approx(0.84)
    expected = {"Bosco": 0.8 / 0.84, "Lady Gaga": 0.02 / 0.84, "I don't know": 0.02 / 0.84}
    assert answer.choices == pytest.approx(expected)
    assert answer.p_idk == answer.choices["I don't know"]


def test_decoration_before_the_letter_is_passed_over():
    positions = [
        {"token": "**", "top_logprobs": [{"token": "A", "logprob": -5}]},
        {
            "token": "B",
            "top_logprobs": [{"token": "B", "logprob": 0}, {"token": "a", "logprob": 0}],
        },
    ]
    assert label_weights(positions, ["A", "B"]) == [0, 1]


def test_azure_is_asked_for_five_tokens(provider):
    llm = AzureChatOpenAI(
        azure_endpoint=provider.url, azure_deployment="d", api_version="2024-10-21", api_key="k"
    )
    answer = AbstainingQAChain(llm).invoke(CONFLICT)
    assert (answer.method, answer.abstained) == ("top_logprobs", False)


@pytest.mark.parametrize(
    "options",
    [{"model": "o3-mini"}, {"model": "gpt-5"}, {"use_responses_api": True}, {"logprobs": False}],
)
def test_models_without_logprobs_use_text(openai, options):
    assert method(openai(**options)) == "text"


def test_a_reasoning_model_gets_no_parameter_that_it_rejects(openai, provider):
    assert not AbstainingQAChain(openai(model="o3-mini")).invoke(CONFLICT).abstained
    sent = {name for request in provider.requests for name in request}
    assert not sent & {"logprobs", "temperature", "max_tokens", "max_completion_tokens"}


def test_wrapped_models_keep_their_method(openai, claude, provider):
    for llm in (openai().bind(seed=3), openai().with_retry(), openai().with_fallbacks([openai()])):
        answer = AbstainingQAChain(llm).invoke(CONFLICT)
        assert (answer.method, answer.abstained) == ("top_logprobs", False)
    assert provider.requests[0]["seed"] == 3
    provider.faults = [500]
    answer = AbstainingQAChain(openai().with_fallbacks([claude])).invoke(CONFLICT)
    assert (answer.method, answer.abstained) == ("text", False)


def test_a_cached_model_is_called_once(openai, provider):
    chain = AbstainingQAChain(openai(cache=InMemoryCache()))
    assert chain.invoke(CONFLICT) == chain.invoke(CONFLICT)
    assert len(provider.requests) == 3


@pytest.mark.parametrize("faults", [[429], [500], [None, 503]])
def test_server_errors_are_raised_or_retried_by_the_client(openai, provider, faults):
    provider.faults = list(faults)
    with pytest.raises(openai_library.APIStatusError):
        AbstainingQAChain(openai()).invoke(CONFLICT)
    provider.faults = list(faults)
    assert not AbstainingQAChain(openai(max_retries=1)).invoke(CONFLICT).abstained


def test_a_timeout_is_raised(openai, provider):
    provider.latency = 1
    with pytest.raises(openai_library.APITimeoutError):
        AbstainingQAChain(openai(timeout=0.05)).invoke(CONFLICT)


def test_a_cancelled_call_is_cancelled(openai, provider):
    provider.latency = 1
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(AbstainingQAChain(openai()).ainvoke(CONFLICT), 0.1))
    assert len(provider.requests) <= 1


def test_a_cut_stream_is_raised(openai, provider):
    for read in (
        lambda chain: list(chain.stream(CONFLICT)),
        lambda chain: astream(chain, CONFLICT),
    ):
        provider.faults = [None, "cut"]
        with pytest.raises(ModelReplyError, match="broke off"):
            read(AbstainingQAChain(openai()))


def test_a_stream_that_is_cut_inside_invoke_is_raised(openai, provider):
    chain = AbstainingQAChain(openai(streaming=True))
    assert not chain.invoke(CONFLICT).abstained
    provider.faults = [None, "cut"]
    with pytest.raises(ModelReplyError, match="broke off"):
        chain.invoke(CONFLICT)


def test_a_whole_reply_need_not_say_why_it_ended(openai, provider):
    provider.faults = [change(finish_reason=None)] * 2
    assert not AbstainingQAChain(openai()).invoke(CONFLICT).abstained


def test_a_quote_that_ran_out_of_tokens_is_no_abstention(openai, provider):
    def ask(quote):
        provider.faults = [change(finish_reason="length", message=said(f"Yes\n{quote}"))]
        return AbstainingQAChain(openai(logprobs=False)).invoke(CONFLICT)

    assert not ask("The show was headlined").abstained
    with pytest.raises(ModelReplyError, match="limit on output tokens"):
        ask("The show was headl")


def test_a_reply_that_the_responses_api_filtered_is_raised():
    ending = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    llm = GenericFakeChatModel(messages=iter([AIMessage("Yes\nThe", response_metadata=ending)]))
    with pytest.raises(ModelReplyError, match="blocked"):
        AbstainingQAChain(llm).invoke(CONFLICT)


def test_half_an_emoji_in_a_reply_can_be_stored(openai, provider):
    provider.answer = "Bosco \ud83c"
    assert '"Bosco ?"' in AbstainingQAChain(openai()).invoke(CONFLICT).model_dump_json()


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([change(logprobs=None)], "no usable log-probabilities"),
        ([change(logprobs={"content": []})], "no usable log-probabilities"),
        (
            [change(logprobs={"content": [{"token": "Hm", "top_logprobs": []}]})],
            "one of Yes, Chat, No",
        ),
        ([None, change(finish_reason="content_filter")], "blocked"),
        ([None, change(message=said(""))], "empty"),
        ([None, change(finish_reason="abort")], "failed in mid-reply"),
        ([None, None, change(message=said("All fine."))], "asked to check 1 sentences"),
        ([None, None, change(message=said('{"2": {}}'))], "asked to check 1 sentences"),
        ([no_at(0.9)], "no usable log-probabilities"),
        ([no_at(float("inf"))], "no usable log-probabilities"),
        ([no_at(float("nan"))], "no usable log-probabilities"),
    ],
)
def test_an_unusable_reply_is_raised(openai, provider, faults, message):
    provider.faults = faults
    with pytest.raises(ModelReplyError, match=message):
        AbstainingQAChain(openai()).invoke(CONFLICT)


def test_a_server_that_cut_the_prompt_is_caught(openai, provider):
    provider.faults = [lambda body: body["usage"].update(prompt_tokens=2048)]
    with pytest.raises(ModelReplyError, match="read only 2,048 tokens"):
        AbstainingQAChain(openai()).invoke({**CONFLICT, "context": FILLER})


class TestTextMethod:
    """Replies that a hosted model might give, word for word."""

    def ask(self, *replies, model=FakeListChatModel, **values):
        return AbstainingQAChain(model(responses=list(replies))).invoke(CONFLICT | values)

    @pytest.mark.parametrize(
        "verdict",
        [
            'Yes\n"The show was headlined by Bosco"',
            "Yes. The sentence is: The show was headlined by Bosco",
            "**Yes**\n\n> the show was  headlined by Bosco.",
            "<think>No... wait.</think>\nYes.\nQuote: The show was headlined by Bosco",
            'Yes, the text says "The show was headlined by Bosco" in its second sentence.',
        ],
    )
    @pytest.mark.parametrize("model", [FakeListChatModel, FakeListLLM])
    def test_a_quote_is_found_in_the_context(self, verdict, model):
        checked = '```json\n{"1": {"sources": [2], "verdict": "Supported, answers"}}\n```'
        (evidence,) = self.ask(verdict, "Bosco", checked, model=model).evidence
        assert evidence.quote.startswith("The show was headlined by Bosco")

    def test_a_quote_from_memory_is_declined(self):
        assert self.ask("Yes\nThe show was headlined by Lady Gaga.").abstained
        assert self.ask("Yes, the show\nLady Gaga headlined.").abstained
        assert self.ask("Yes. Lady Gaga headlined.\nshow").abstained

    @pytest.mark.parametrize("reply", ["Hmm, hard to say", "Yes", "", "Nobody can tell"])
    def test_an_unreadable_verdict_is_raised(self, reply):
        with pytest.raises(ModelReplyError):
            self.ask(reply)

    @pytest.mark.parametrize(
        "reply", ["Somalia or Djibouti", "A guess is all I have", "It is not Somalia", "Z."]
    )
    def test_an_unreadable_option_is_raised(self, reply):
        with pytest.raises(ModelReplyError, match="none of the options"):
            self.ask(reply, **SILENT, choices=COUNTRIES)

    @given(
        st.integers(0, 99), st.sampled_from(["{}", "{}.", "({})", "**{}**", "The answer is {}."])
    )
    def test_any_letter_is_read(self, index, form):
        options = [f"option {number}" for number in range(100)]
        assert read_option(form.format(LETTERS[index]), options) == index
        assert read_option(form.format(options[index]), options) == index


def test_a_model_that_cannot_be_set_up_is_a_usage_error():
    with pytest.raises(UsageError, match="LangChain model"):
        AbstainingQAChain(7)


def test_a_configurable_model_is_scored_as_the_one_that_was_picked(hosted, provider):
    chain = AbstainingQAChain(init_chat_model(hosted, configurable_fields=["model"]))
    assert chain.invoke(CONFLICT).method == "top_logprobs"
    answer = chain.invoke(CONFLICT, {"configurable": {"model": "openai:o3-mini"}})
    assert (answer.method, answer.abstained) == ("text", False)
    assert provider.requests[-1]["model"] == "o3-mini"


def test_json_mode_is_kept_off_the_verdict(openai, provider):
    AbstainingQAChain(openai().bind(response_format={"type": "json_object"})).invoke(CONFLICT)
    assert [each["response_format"]["type"] for each in provider.requests[:2]] == [
        "text",
        "json_object",
    ]
