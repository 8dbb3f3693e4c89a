"""What is sent to each kind of server, and what becomes of its faults."""

import asyncio

import openai as openai_library
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.chat_models import init_chat_model
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel, FakeListLLM

from faithchain import AbstainingQAChain, ModelReplyError, UsageError
from faithchain.models.hosted.verdicts import label_weights, read_option
from faithchain.prompts.input import LETTERS
from tests.cases import CONFLICT, COUNTRIES, FILLER, SILENT, astream


def change(**fields):
    return lambda body: body["choices"][0].update(fields)


def said(text):
    return {"role": "assistant", "content": text}


def missing_at(logprob):
    top = [{"token": "Missing", "logprob": logprob}]
    logprobs = {"content": [{"token": "Missing", "top_logprobs": top}]}
    return change(message=said("Missing"), logprobs=logprobs)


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
            "top_logprobs": [{"token": "B", "logprob": 0}, {"token": "a", "logprob": -1}],
        },
    ]
    assert label_weights(positions, "**B", 2, ["A", "B"]) == [0, 1]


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
    assert len(provider.requests) == 2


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
        provider.faults = ["cut"]
        with pytest.raises(ModelReplyError, match="broke off"):
            read(AbstainingQAChain(openai()))


def test_a_stream_that_is_cut_inside_invoke_is_raised(openai, provider):
    chain = AbstainingQAChain(openai(streaming=True))
    assert not chain.invoke(CONFLICT).abstained
    provider.faults = ["cut"]
    with pytest.raises(ModelReplyError, match="broke off"):
        chain.invoke(CONFLICT)


def test_a_whole_reply_need_not_say_why_it_ended(openai, provider):
    provider.faults = [change(finish_reason=None)] * 2
    assert not AbstainingQAChain(openai()).invoke(CONFLICT).abstained


def test_half_an_emoji_in_a_reply_can_be_stored(openai, provider):
    provider.answer = "Bosco \ud83c"
    assert '"Bosco ?"' in AbstainingQAChain(openai()).invoke(CONFLICT).model_dump_json()


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([change(finish_reason="content_filter")], "blocked"),
        ([change(message=said("Found:")), change(message=said(""))], "empty"),
        ([change(message=said("Hm."))] * 3, "one of Yes, Chat, No"),
        ([change(finish_reason="abort")], "failed in mid-reply"),
        ([None, change(message=said("All fine."))], "asked to check 1 sentences"),
        ([None, change(message=said('{"2": {}}'))], "asked to check 1 sentences"),
    ],
)
def test_an_unusable_reply_is_raised(openai, provider, faults, message):
    provider.faults = faults
    with pytest.raises(ModelReplyError, match=message):
        AbstainingQAChain(openai()).invoke(CONFLICT)


@pytest.mark.parametrize("logprob", [0.9, float("inf"), float("nan")])
def test_a_number_that_is_no_log_probability_is_not_used(openai, provider, logprob):
    provider.faults = [missing_at(logprob)]
    answer = AbstainingQAChain(openai()).invoke(SILENT)
    assert (answer.abstained, answer.method, answer.p_idk) == (True, "text", None)


def counted(tokens):
    return lambda body: body["usage"].update(prompt_tokens=tokens)


@pytest.mark.parametrize("context", [FILLER[:30], "长城位于海南岛，全长约两千公里。" * 150])
def test_a_server_that_cut_the_prompt_is_caught(openai, provider, context):
    provider.faults = [counted(2048)] * 2
    with pytest.raises(ModelReplyError, match="read only 2,048 tokens"):
        AbstainingQAChain(openai()).invoke({**CONFLICT, "context": context})


def test_a_prompt_that_is_as_long_as_some_window_is_not_taken_for_a_cut_one(openai, provider):
    provider.faults = [counted(512), counted(521)]
    assert AbstainingQAChain(openai()).invoke({**SILENT, "context": FILLER[:5]}).abstained


class TestTextMethod:
    """Replies that a hosted model might give, word for word."""

    CHECKED = '```json\n{"1": {"sources": [2], "verdict": "Supported, answers"}}\n```'

    def ask(self, *replies, model=FakeListChatModel, **values):
        return AbstainingQAChain(model(responses=list(replies))).invoke(CONFLICT | values)

    @pytest.mark.parametrize(
        "opening", ["Found: ", "**Found:** ", "FOUND\n\n", "<think>Missing?</think>\n**Found**: "]
    )
    def test_the_verdict_is_taken_off_the_answer(self, opening):
        answer = self.ask(f"{opening}Bosco", self.CHECKED)
        assert answer.text == "Bosco"
        assert answer.evidence[0].quote.startswith("The show was headlined by Bosco")

    @pytest.mark.parametrize("reply", ["Missing", "**Missing.**", "Missing: who sang"])
    def test_a_refusal(self, reply):
        assert self.ask(reply).abstained

    def test_a_completion_model_is_asked_for_its_verdict_apart(self):
        assert self.ask("**Yes**", "Bosco", self.CHECKED, model=FakeListLLM).text == "Bosco"

    @pytest.mark.parametrize("reply", ["Hmm, hard to say", "", "Nobody can tell", "Missing parts"])
    def test_an_unreadable_verdict_is_raised(self, reply):
        with pytest.raises(ModelReplyError):
            self.ask(reply)

    @pytest.mark.parametrize(
        "reply", ["Somalia or Djibouti", "A guess is all I have", "It is not Somalia", "Z."]
    )
    def test_an_unreadable_option_is_raised(self, reply):
        with pytest.raises(ModelReplyError, match="one of A, B"):
            self.ask(reply, **SILENT, choices=COUNTRIES)

    @given(
        st.integers(0, 99), st.sampled_from(["{}", "{}.", "({})", "**{}**", "The answer is {}."])
    )
    def test_any_letter_is_read(self, index, form):
        options = [f"option {number}" for number in range(100)]
        assert read_option(form.format(LETTERS[index]), options).choice == index
        assert read_option(form.format(options[index]), options).choice == index


def test_a_model_that_cannot_be_set_up_is_a_usage_error():
    with pytest.raises(UsageError, match="LangChain model"):
        AbstainingQAChain(7)


def test_a_configurable_model_is_scored_as_the_one_that_was_picked(hosted, provider):
    chain = AbstainingQAChain(init_chat_model(hosted, configurable_fields=["model"]))
    assert chain.invoke(CONFLICT).method == "top_logprobs"
    answer = chain.invoke(CONFLICT, {"configurable": {"model": "openai:gpt-5-pro"}})
    assert (answer.method, answer.abstained) == ("text", False)
    assert provider.requests[-1]["model"] == "gpt-5-pro"


def test_json_mode_is_kept_off_the_verdict(openai, provider):
    AbstainingQAChain(openai().bind(response_format={"type": "json_object"})).invoke(CONFLICT)
    assert [each["response_format"]["type"] for each in provider.requests[:2]] == [
        "text",
        "json_object",
    ]
