"""The chain on real models in process."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from transformers import AutoConfig, AutoTokenizer

from faithchain import (
    AbstainingQAChain,
    AnswerChecker,
    CounterfactualExampleSelector,
    OpinionPromptTemplate,
    UsageError,
)
from faithchain.core import steps
from faithchain.core.question import Question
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
    assert ("Bosco" in answer.text, answer.method, answer.calibrated) == (True, "exact", True)
    assert any("headlined by Bosco" in each.quote for each in answer.evidence)
    assert ["<documents>" in prompt for prompt in events.prompts] == [True]
    assert astream(chain, CONFLICT)[-1].text == answer.text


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
    assert ("Bosco" in answer.text, answer.narrowed) == (True, True)
    assert answer.evidence[0].document == 49


def test_a_cell_far_below_its_header_is_cited_and_a_wrong_one_is_not_supported():
    def check(answer):
        values = {"question": "What is the fare of ferry 47?", "context": TIMETABLE}
        return AnswerChecker().invoke({**values, "answer": answer})[0]

    assert "| 47 | 9:47 | 14:12 | 147 |" in [each.quote for each in check("It is 147.").evidence]
    assert check("It is 174.").supported is False


PRODUCTS = [
    "The Limpet cleans hulls. Its battery lasts 9 hours.",
    "The Heron inspects cranes. Its battery lasts 40 minutes.",
]
OFFER = (
    "The Heron is a drone that inspects cranes. Would you like to know how long its battery lasts?"
)
LEAVE = "Employees get 28 days of paid leave a year."


@pytest.mark.parametrize(
    ("history", "question", "context", "words"),
    [
        (["What is the Heron?", "A drone."], "How long does the battery last?", PRODUCTS, "40 min"),
        (["What is the Heron?", OFFER], "yes please", PRODUCTS, "40 min"),
        ([], "Limpet battery", PRODUCTS, "9 hours"),
        ([], "How much holiday can staff take?", LEAVE, "28 days"),
        ([], "How much parental leave is there?", LEAVE, "I don't know"),
        (
            [],
            "What does size 40 cost?",
            "Size XL costs 30 euros. Size L costs 25 euros.",
            "I don't",
        ),
        ([], "How much is the fee?", "There is no fee for opening an account.", "no fee"),
        ([], "How many cells does a vial hold?", "Each vial holds 10⁶ cells.", "10⁶"),
    ],
)
def test_turns_of_a_conversation(chain, history, question, context, words):
    earlier = [*zip(["human", "ai"], history, strict=False)]
    values = {"question": question, "context": context, "chat_history": earlier}
    assert words in chain.invoke(values).text


@pytest.mark.parametrize("farewell", ["Goodbye", "catch you later"])
def test_a_farewell_is_not_taken_for_a_request(chain, farewell):
    answer = chain.invoke({"question": farewell, "context": LEAVE})
    assert not answer.abstained
    assert "sorry" not in answer.text


def test_memory_does_not_win_in_another_script(chain):
    text = chain.invoke({"question": "长城在哪里？", "context": "长城位于海南岛。"}).text
    assert "海南" in text or text == "我不知道"


@pytest.mark.parametrize("context", [LEAVE, []])
def test_a_greeting_is_not_refused(chain, context):
    assert not chain.invoke({"question": "Hello!", "context": context}).abstained
    assert chain.invoke({"question": "Who founded Rome?", "context": context}).abstained


def test_demonstrations_do_not_leak(chain):
    with_pool = AbstainingQAChain(example_selector=CounterfactualExampleSelector(k=2))
    assert with_pool.invoke(
        {**SILENT, "question": "In which city is the Eiffel Tower located?"}
    ).abstained
    answer = with_pool.invoke(CONFLICT)
    assert ("Bosco" in answer.text, answer.calibrated) == (True, True)


def test_a_script_that_the_writer_cannot_read_is_an_error():
    with pytest.raises(UsageError, match="multilingual"):
        AbstainingQAChain(SMALL_SEQ2SEQ).invoke(
            {"question": "长城在哪里？", "context": "长城位于海南岛。"}
        )


@pytest.mark.parametrize("words", ["Begoña Ibáñez", "{name: <id>}", "Skłodowska"])
def test_missing_characters_come_from_the_context(words):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_SEQ2SEQ)
    tokens = tokenizer(words, add_special_tokens=False).input_ids
    assert restore_characters(tokenizer, tokens, f"It says {words} there.") == words


def test_threads_get_the_answers_of_one_thread():
    for model in (SMALL_SEQ2SEQ, SMALL_CAUSAL):
        chain = AbstainingQAChain(model, judge=model)
        values = [
            {"question": "Who won?", "context": f"{name} won.", "choices": ["Ann", "Raj"]}
            for name in ("Ann", "Raj")
        ]
        alone = [chain.invoke(each).choices for each in values]
        with ThreadPoolExecutor(8) as pool:
            together = [answer.choices for answer in pool.map(chain.invoke, values * 4)]
        assert together == [pytest.approx(each, abs=1e-3) for each in alone * 4]


def test_pipelines_are_scored_exactly_and_pickle_without_weights():
    llm = HuggingFacePipeline.from_model_id(SMALL_CAUSAL, "text-generation")
    values = {"question": "Who won?", "context": "Ann won.", "choices": ["Ann", "Raj"]}
    for model in (llm, ChatHuggingFace(llm=llm).bind(stop=["x"])):
        chain = AbstainingQAChain(model)
        assert chain.invoke(values).method == "exact"
    assert len(pickled := pickle.dumps(chain)) < 10_000
    assert pickle.loads(pickled).invoke(values).choices.keys() == {"Ann", "Raj", "I don't know"}


def test_an_abandoned_stream_blocks_nobody(chain):
    values = {"question": "Describe both robots.", "context": PRODUCTS}
    abandoned = chain.stream(values)
    first = next(abandoned)
    states = list(chain.stream(values))
    assert len(states) > 1
    assert states[0].text == first.text


def test_a_folder_with_no_model_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="Cannot load the model"):
        AbstainingQAChain(tmp_path)


@pytest.mark.parametrize(
    ("question", "system", "is_led"),
    [
        ("Who won the race?", None, True),
        ("Who won the race?", "Reply in JSON.", False),
        ("¿Quién ganó?", None, False),
    ],
)
def test_a_chat_models_open_answer_is_begun_for_it(question, system, is_led):
    pipeline = AbstainingQAChain(SMALL_CAUSAL, prompt=OpinionPromptTemplate(system=system)).pipeline
    inputs = pipeline.template.build_input(Question(question, []), "Ann won.")
    pipeline.writer.window.answer_tokens = 8
    prompt = pipeline.writer.render(inputs)
    assert (prompt[-1].text == "According to the text,") is is_led
    if is_led:
        assert "Ann" in steps.run(pipeline.writer.write(prompt, {})).text


def test_a_model_that_also_reads_images_says_why_it_does_not_load(tmp_path):
    AutoConfig.for_model("mistral3").save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="Serve it with Ollama"):
        AbstainingQAChain(tmp_path)


def test_pickled_weights_are_refused(tmp_path):
    AutoConfig.from_pretrained(SMALL_SEQ2SEQ).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(SMALL_SEQ2SEQ).save_pretrained(tmp_path)
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(UsageError, match="safetensors"):
        AbstainingQAChain(tmp_path, threshold=1).invoke(CONFLICT)


@pytest.mark.parametrize("city", ["Lyon", "Paris", "Paris, Texas", "Rome"])
def test_a_chat_model_picks_the_choice_that_the_text_gives(city):
    answer = AbstainingQAChain(SMALL_CAUSAL, judge=SMALL_CAUSAL, threshold=1).invoke(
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
    AbstainingQAChain(SMALL_CAUSAL, threshold=1).invoke(values, {"callbacks": [events]})
    assert ["Choices: Ann; Raj" in prompt for prompt in events.prompts] == [True]
