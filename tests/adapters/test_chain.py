"""The chain on a server, through the real clients."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import RunnableLambda
from pydantic import ValidationError

from faithchain import AbstainedError, AbstainingQAChain, Answer, OpinionPromptTemplate, UsageError
from tests.cases import CONFLICT, COUNTRIES, FILLER, SILENT, Events, astream
from tests.provider.model import FACTS, MADE_UP


@pytest.fixture(params=["top_logprobs", "text"])
def chain(request, openai, claude):
    return AbstainingQAChain(openai() if request.param == "top_logprobs" else claude)


class Fixed(BaseExampleSelector):
    def add_example(self, example):
        raise NotImplementedError

    def select_examples(self, input_variables):
        return [{"question": "Who sang?", "context": "Zelda Quark sang.", "answer": "Zelda Quark"}]


def test_answers_with_verbatim_evidence(chain, provider):
    documents = ["Nothing here.", Document(CONFLICT["context"], metadata={"source": "a.md"})]
    answer = chain.invoke({"input": CONFLICT["question"], "context": documents})
    assert (answer.text, answer.abstained) == (FACTS["Bosco"], False)
    (evidence,) = answer.evidence
    assert evidence.quote == CONFLICT["context"][evidence.start : evidence.end]
    assert "Bosco" in evidence.quote
    assert (evidence.document, evidence.metadata) == (1, {"source": "a.md"})
    assert len(provider.requests) == 2


def test_abstains_in_one_call(chain, provider):
    answer = chain.invoke(SILENT)
    assert (answer.text, answer.abstained, answer.evidence) == ("I don't know", True, [])
    assert len(provider.requests) == 1
    assert (answer.p_idk is None) == (answer.method == "text")


@pytest.mark.parametrize("context", ["", "  \n", [], [Document("")]])
def test_empty_context_abstains_without_a_call(chain, provider, context):
    answer = chain.invoke({"question": "Who?", "context": context})
    assert (answer.abstained, answer.p_idk, provider.requests) == (True, None, [])


def test_choices(chain):
    assert chain.invoke({**CONFLICT, "choices": ["Lady Gaga", "Bosco"]}).text == "Bosco"
    assert chain.invoke({**SILENT, "choices": COUNTRIES}).abstained


def test_order_of_choices_does_not_reach_the_model(chain, provider):
    for choices in (["None of the above", *COUNTRIES], [*COUNTRIES[::-1], "None of the above"]):
        chain.invoke({**SILENT, "choices": choices})
    first, second = provider.prompts()
    assert first == second
    assert "E. None of the above\nF. I don't know" in first


@pytest.mark.parametrize("values", [CONFLICT, SILENT])
def test_every_interface_agrees(chain, values):
    answer = chain.invoke(values)
    assert asyncio.run(chain.ainvoke(values)) == answer
    assert chain.batch([values] * 2) == asyncio.run(chain.abatch([values] * 2)) == [answer] * 2
    for states in (list(chain.stream(values)), astream(chain, values)):
        assert states[-1] == answer
        assert all(answer.text.startswith(state.text) for state in states)


def test_a_later_step_gets_the_final_answer_of_a_stream(chain):
    assert list((chain | (lambda answer: answer.text)).stream(CONFLICT)) == [FACTS["Bosco"]]


def test_callbacks_and_tags_reach_the_model(chain):
    events = Events()
    answer = chain.invoke(CONFLICT, {"callbacks": [events], "tags": ["mine"]})
    assert events.answers == [answer]
    assert ["mine" in tags for tags in events.tags] == [True] * 2


def test_batch_honours_max_concurrency(openai, provider):
    chain, provider.latency = AbstainingQAChain(openai()), 0.05
    chain.batch([SILENT] * 12, {"max_concurrency": 3})
    asyncio.run(chain.abatch([SILENT] * 12, {"max_concurrency": 3}))
    assert provider.most_at_once <= 3


def test_threads_get_the_answers_of_one_thread(chain):
    questions = [CONFLICT, SILENT] * 16
    with ThreadPoolExecutor(32) as pool:
        assert (
            list(pool.map(chain.invoke, questions)) == list(map(chain.invoke, questions[:2])) * 16
        )


def test_finds_the_answer_in_the_last_of_fifty_passages(openai, provider):
    chain = AbstainingQAChain(openai(profile={"max_input_tokens": 1024}))
    # No word of the question is in that passage, so only reading every part can find it.
    answer = chain.invoke({"question": "Name a vocalist.", "context": [*FILLER, "Bosco sang."]})
    assert (answer.abstained, answer.narrowed, answer.evidence[0].document) == (False, True, 49)
    assert max(map(len, provider.prompts())) < 1024 * 4


def test_a_question_too_long_for_the_window_is_an_error(openai):
    chain = AbstainingQAChain(openai(profile={"max_input_tokens": 512}))
    with pytest.raises(UsageError, match="no room for the context"):
        chain.invoke({"question": "why " * 900, "context": "Because."})


def test_threshold_decides(openai, provider):
    provider.answer = "Tara Connolly."
    assert AbstainingQAChain(openai(), threshold=0.01).invoke(CONFLICT).abstained
    assert not AbstainingQAChain(openai(), threshold=0.99).invoke(SILENT).abstained


def test_threshold_without_probabilities_is_an_error(claude):
    with pytest.raises(UsageError, match="cannot be applied"):
        AbstainingQAChain(claude, threshold=0.5)


@pytest.mark.parametrize(("doubt", "abstained"), [(0.11, False), (1.6, True)])
def test_an_uncalibrated_model_is_taken_at_its_word(openai, provider, doubt, abstained):
    def reweigh(body):
        for each in body["choices"][0]["logprobs"]["content"][0]["top_logprobs"]:
            each["logprob"] -= 1

    provider.doubt, provider.faults = doubt, [reweigh]
    answer = AbstainingQAChain(openai()).invoke({**CONFLICT, "question": "Name a vocalist."})
    assert (answer.abstained, answer.calibrated) == (abstained, False)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("According to Bob, the show was headlined by Bosco.", "The show was headlined by Bosco."),
        ("The show was headlined by Bosco, in Bob's opinion.", "The show was headlined by Bosco."),
        ("Bob", "I don't know"),
        ("I'm sorry, but the provided text does not say who it was.", "I don't know"),
        ('Bob said, "kx7Pq"', "kx7Pq"),
        ("According to Bob, git status", "git status"),
        ("Bob does not say where it was.", "I don't know"),
        ("There is no specific mention of a port.", "I don't know"),
        ("<think>It may be Lady Gaga, or else Madonna.</think> Bosco.", "Bosco."),
        ("I don't know, as the text is silent on that.", "I don't know"),
    ],
)
def test_the_narrator_and_a_late_refusal_never_stream(chain, provider, reply, text):
    provider.answer = reply
    states = list(chain.stream(CONFLICT))
    assert states[-1].text == text
    assert all(text.startswith(state.text) for state in states)
    assert {state.abstained for state in states} == {text == "I don't know"}


def test_a_person_called_bob_may_be_the_answer(chain, provider):
    provider.answer = "Bob did."
    assert (
        chain.invoke({"question": "Who hired Bosco?", "context": "Bob hired Bosco."}).text
        == "Bob did."
    )


def test_a_name_in_another_script_is_not_taken_for_the_narrator(chain, provider):
    provider.answer = "Bob won the race."
    values = {"question": "Who won?", "context": "Боб выиграл гонку. Bosco sang."}
    assert chain.invoke(values).text == "Bob won the race."


def test_a_demonstrations_fact_is_never_an_answer(openai, provider):
    provider.answer = "The halftime show was performed by the wonderful Zelda Quark."
    states = list(AbstainingQAChain(openai(), example_selector=Fixed()).stream(CONFLICT))
    assert "Zelda Quark" in provider.prompts()[-1]
    assert [state.text for state in states] == ["I don't know"]


def test_the_judge_reads_the_conversation_and_never_cites_it(chain, provider):
    history = [("human", "Tell me of the show."), ("ai", "It was big. Shall I name the star?")]
    answer = chain.invoke({**CONFLICT, "question": "yes", "chat_history": history})
    assert all("Shall I name the star?" in prompt for prompt in provider.prompts())
    assert all(each.quote in CONFLICT["context"] for each in answer.evidence)


def test_it_says_when_it_read_only_some_of_the_passages_that_answer(openai, provider):
    chain = AbstainingQAChain(openai(profile={"max_input_tokens": 1024}))
    offices = [f"Office {n} is in Bergen. {FILLER[0]}" for n in range(20)]
    answer = chain.invoke({"question": "Where are the offices?", "context": offices})
    assert answer.text == "It is Bergen.\n\n(This is based on only part of the documents.)"
    answer = chain.invoke({"question": "Where is the office?", "context": [*FILLER, offices[0]]})
    assert (answer.text, answer.narrowed) == ("It is Bergen.", True)


@pytest.mark.parametrize(
    ("question", "refusal"),
    [
        ("¿Quién ganó?", "No lo sé"),
        ("谁赢了？", "我不知道"),
        ("En qué año se fundó", "No lo sé"),
        ("Dime el precio", "No lo sé"),
        ("Qui-Gon Jinn's master?", "I don't know"),
        ("What does 谁 mean?", "I don't know"),
    ],
)
def test_the_refusal_is_in_the_questions_language(chain, question, refusal):
    assert chain.invoke({**SILENT, "question": question}).text == refusal


def test_system_instructions_reach_the_answer(openai, provider):
    AbstainingQAChain(openai(), prompt=OpinionPromptTemplate(system="Be {warm}.")).invoke(CONFLICT)
    assert "Be {warm}." in provider.requests[0]["messages"][0]["content"]


class TestOnAbstain:
    def test_wording(self, openai):
        assert AbstainingQAChain(openai(), refusal="Ask HR.").invoke(SILENT).text == "Ask HR."

    def test_raise(self, openai):
        events = Events()
        with pytest.raises(AbstainedError) as raised:
            AbstainingQAChain(openai(), on_abstain="raise").invoke(SILENT, {"callbacks": [events]})
        assert events.answers == [pickle.loads(pickle.dumps(raised.value)).answer]

    def test_record(self, openai):
        answer = AbstainingQAChain(openai(), on_abstain="record").invoke(SILENT)
        assert (answer.text, answer.abstained, answer.fallback) == (MADE_UP, True, True)

    def test_fallback(self, openai):
        search = RunnableLambda(lambda values: {"output": f"The web on: {values['question'][:8]}"})
        for fallback, text in [(search, "The web on: Mo Farah"), (openai(), MADE_UP)]:
            answer = AbstainingQAChain(openai(), on_abstain=fallback).invoke(SILENT)
            assert answer.text == f"(Not from the documents) {text}"
            assert (answer.abstained, answer.fallback, answer.evidence) == (True, True, [])

    def test_unknown(self, openai):
        with pytest.raises(UsageError, match="pass 'refusal'"):
            AbstainingQAChain(openai(), on_abstain="Sorry!")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("Who?", "Expected a dict"),
        ({"context": "x"}, "under 'question'"),
        ({"question": "Who?"}, "Give 'context'"),
        ({"question": "Who?", "context": [7]}, "holds a int"),
        ({"question": "Who?", "context": "x", "choices": "ab"}, "list of non-empty strings"),
        ({"question": "Who?", "context": "x", "choices": ["I don't know"]}, "besides the refusal"),
        (
            {"question": "Who?", "context": "x", "choices": list(map(str, range(101)))},
            "at most 100",
        ),
        ({"question": "?" * 20_001, "context": "x"}, "limit is 20,000"),
        ({"question": "Who?", "context": ["x" * 10**6] * 21}, "limit is 20,000,000"),
    ],
    ids=range(9),
)
def test_bad_input_names_the_cause(openai, values, message):
    with pytest.raises(UsageError, match=message):
        AbstainingQAChain(openai()).invoke(values)


def test_answer_is_frozen_and_serialisable(chain):
    answer = chain.invoke(CONFLICT)
    assert Answer.model_validate_json(answer.model_dump_json()) == answer
    with pytest.raises(ValidationError):
        answer.text = "x"


def test_a_chain_on_a_named_model_pickles(hosted):
    chain = pickle.loads(pickle.dumps(AbstainingQAChain(hosted, refusal="No.")))
    assert chain.invoke(SILENT).text == "No."


def test_choices_that_name_letters_keep_their_order(chain, provider):
    chain.invoke({**SILENT, "choices": ["Rome", "Paris", "Both A and B"]})
    assert "A. Rome\nB. Paris\nC. Both A and B" in provider.prompts()[0]


def test_numpy_in_metadata_serialises(chain):
    context = [Document(CONFLICT["context"], metadata={"score": np.float32(0.5)})]
    assert '"score":0.5' in chain.invoke({**CONFLICT, "context": context}).model_dump_json()
