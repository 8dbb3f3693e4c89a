"""The chain on real models in process."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from transformers import AutoConfig, AutoTokenizer

from faithchain import (
    AbstainingQAChain,
    CounterfactualExampleSelector,
    OpinionPromptTemplate,
    UsageError,
)
from faithchain.judging.calibration import Calibration, Logistic, Target
from faithchain.models.local.vocabulary import restore_characters
from tests.cases import (
    CONFLICT,
    COUNTRIES,
    FILLER,
    SILENT,
    SMALL_CAUSAL,
    SMALL_SEQ2SEQ,
    TIMETABLE,
    Events,
    astream,
)


@pytest.fixture(scope="module")
def chain():
    return AbstainingQAChain()


def test_the_papers_conflict_case(chain):
    events = Events()
    answer = chain.invoke(CONFLICT, {"callbacks": [events]})
    assert (answer.text, answer.method, answer.calibrated) == ("Bosco", "exact", True)
    assert answer.evidence[0].quote.startswith("The show was headlined by Bosco")
    assert len(events.prompts) == 2
    assert astream(chain, CONFLICT)[-1] == answer


@pytest.mark.parametrize("choices", [COUNTRIES, None])
def test_the_papers_abstention_case(chain, choices):
    answer = chain.invoke({**SILENT, "choices": choices})
    assert (answer.text, answer.abstained, answer.calibrated) == ("I don't know", True, True)


def test_a_choice_that_begins_another(chain):
    values = {"question": "Where is the depot?", "context": "The depot is in Paris, Texas."}
    answer = chain.invoke({**values, "choices": ["Paris", "Paris, Texas"]})
    assert answer.text == "Paris, Texas"
    assert sum(answer.choices.values()) == pytest.approx(1)


def test_finds_the_answer_in_the_last_of_fifty_passages(chain):
    answer = chain.invoke({**CONFLICT, "context": [*FILLER, CONFLICT["context"]]})
    assert (answer.text, answer.narrowed, answer.evidence[0].document) == ("Bosco", True, 49)


def test_reads_a_cell_far_below_its_header(chain):
    answer = chain.invoke({"question": "What is the fare of ferry 47?", "context": TIMETABLE})
    assert (answer.text, answer.evidence[0].quote) == ("147", "| 47 | 9:47 | 14:12 | 147 |")


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("May I bring a dog?", "Yes"),
        ("Are fires allowed?", "No"),
        ("Is there a pool?", "I don't know"),
        ("Must dogs be kept on a lead?", "I don't know"),
    ],
)
def test_a_closed_question_gets_yes_or_no(chain, question, reply):
    context = "Dogs are welcome on the campsite. Open fires are banned."
    assert chain.invoke({"question": question, "context": context}).text == reply


def test_demonstrations_do_not_leak(chain):
    with_pool = AbstainingQAChain(example_selector=CounterfactualExampleSelector(k=2))
    assert with_pool.invoke(
        {**SILENT, "question": "In which city is the Eiffel Tower located?"}
    ).abstained
    answer = with_pool.invoke(CONFLICT)
    assert (answer.text, answer.calibrated) == ("Bosco", True)


def test_a_script_that_the_model_cannot_read_is_an_error(chain):
    with pytest.raises(UsageError, match="multilingual"):
        chain.invoke({"question": "长城在哪里？", "context": "长城位于海南岛。"})


@pytest.mark.parametrize("words", ["Begoña Ibáñez", "{name: <id>}", "Skłodowska"])
def test_missing_characters_come_from_the_context(words):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_SEQ2SEQ)
    tokens = tokenizer(words, add_special_tokens=False).input_ids
    assert restore_characters(tokenizer, tokens, f"It says {words} there.") == words


def test_threads_get_the_answers_of_one_thread():
    for model in (SMALL_SEQ2SEQ, SMALL_CAUSAL):
        chain = AbstainingQAChain(model)
        values = [
            {"question": "Who won?", "context": f"{name} won.", "choices": ["Ann", "Raj"]}
            for name in ("Ann", "Raj")
        ]
        alone = [chain.invoke(each).choices for each in values]
        with ThreadPoolExecutor(32) as pool:
            together = [answer.choices for answer in pool.map(chain.invoke, values * 16)]
        assert together == [pytest.approx(each, abs=1e-3) for each in alone * 16]


def test_pipelines_are_scored_exactly_and_pickle_without_weights():
    llm = HuggingFacePipeline.from_model_id(SMALL_CAUSAL, "text-generation")
    values = {"question": "Who won?", "context": "Ann won.", "choices": ["Ann", "Raj"]}
    for model in (llm, ChatHuggingFace(llm=llm).bind(stop=["x"])):
        chain = AbstainingQAChain(model)
        assert chain.invoke(values).method == "exact"
    assert len(pickled := pickle.dumps(chain)) < 10_000
    assert pickle.loads(pickled).invoke(values).choices.keys() == {"Ann", "Raj", "I don't know"}


def test_a_chat_model_streams_and_an_abandoned_stream_blocks_nobody():
    chain = AbstainingQAChain(SMALL_CAUSAL, threshold=1, prompt=OpinionPromptTemplate(style="base"))
    chain.pipeline.writer.window.answer_tokens = 30
    values = {
        "question": "Why did Ann win?",
        "context": "Ann won as she had trained all winter long.",
    }
    abandoned = chain.stream(values)
    next(abandoned)
    states = list(chain.stream(values))
    assert len(states) > 2
    assert states[-1].text == chain.invoke(values).text


def test_a_folder_with_no_model_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="Cannot load the model"):
        AbstainingQAChain(tmp_path)


@pytest.mark.parametrize(
    ("question", "system", "is_led"),
    [
        ("Who won the race?", None, True),
        ("Who won the race?", "Reply in JSON.", False),
        ("Did Ann win?", None, False),
        ("¿Quién ganó?", None, False),
    ],
)
def test_a_chat_models_open_answer_is_begun_for_it(question, system, is_led):
    chain = AbstainingQAChain(
        SMALL_CAUSAL, threshold=1, prompt=OpinionPromptTemplate(system=system)
    )
    chain.pipeline.writer.window.answer_tokens = 8
    events = Events()
    answer = chain.invoke({"question": question, "context": "Ann won."}, {"callbacks": [events]})
    assert events.prompts[-1].endswith("According to the text,") is is_led
    if is_led:
        assert answer.text[0].isupper()
        assert "Ann" in answer.text


def test_pickled_weights_are_refused(tmp_path):
    AutoConfig.from_pretrained(SMALL_SEQ2SEQ).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(SMALL_SEQ2SEQ).save_pretrained(tmp_path)
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(UsageError, match="safetensors"):
        AbstainingQAChain(tmp_path).invoke(CONFLICT)


@pytest.mark.parametrize("city", ["Lyon", "Paris", "Paris, Texas", "Rome"])
def test_a_chat_model_picks_the_choice_that_the_text_gives(city):
    answer = AbstainingQAChain(SMALL_CAUSAL, threshold=1).invoke(
        {
            "question": "What is the capital of France?",
            "context": f"The capital of France is {city}.",
            "choices": ["Paris", "Lyon", "Rome", "Paris, Texas"],
        }
    )
    assert answer.text == city
    assert sum(answer.choices.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("question", "choices"),
    [("Who did not win?", ["Ann", "Raj"]), ("Who won?", ["Ann", "Raj", "None of the above"])],
)
def test_choices_that_need_each_other_are_scored_as_a_list(question, choices):
    events = Events()
    values = {"question": question, "context": "Ann won.", "choices": choices}
    AbstainingQAChain(SMALL_CAUSAL).invoke(values, {"callbacks": [events]})
    assert ["Choices: Ann; Raj" in prompt for prompt in events.prompts] == [True]


@pytest.mark.parametrize("opinion", ["second_opinion", "large_opinion"])
def test_a_second_model_decides_where_it_can_read(opinion):
    pipeline = AbstainingQAChain(SMALL_CAUSAL).pipeline
    by_opinion = Logistic(weights={opinion: 1}, intercept=0, examples=1)
    calibration = Calibration(
        fitted_for=Target.of(pipeline.judge.model, pipeline.template),
        source="a test",
        models={"free_form": by_opinion},
    )
    chain = AbstainingQAChain(SMALL_CAUSAL, calibration=calibration)
    chain.pipeline.writer.window.answer_tokens = 8
    events = Events()
    answered, declined = chain.invoke(CONFLICT), chain.invoke(SILENT, {"callbacks": [events]})
    assert len(events.prompts) == 1  # its own verdict has no weight, so it is not asked
    assert (answered.abstained, declined.abstained, declined.calibrated) == (False, True, True)
    assert not chain.invoke({"question": "长城在哪里？", "context": "长城位于海南岛。"}).calibrated
