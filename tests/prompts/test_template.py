import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.example_selectors import LengthBasedExampleSelector
from langchain_core.language_models import FakeListLLM
from langchain_core.load import dumps, loads
from langchain_core.prompts import PromptTemplate
from pydantic import ValidationError

from faithchain import OpinionPromptTemplate
from faithchain.prompts.narrator import remove_narrator
from tests.cases import CONFLICT

INSTRUCTION = "Instruction: read the given information and answer the corresponding question.\n\n"
ASKED = {"context": "Ann won.", "question": "Who won?"}


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("base", "Ann won.\nQ: Who won?\nA:"),
        ("attributed", "Ann won.\nQ: Who won based on the given text?\nA:"),
        ("instruction", INSTRUCTION + "Ann won.\nQ: Who won?\nA:"),
        ("opinion", 'Bob said, "Ann won."\nQ: Who won in Bob\'s opinion?\nA:'),
        (
            "opinion+instruction",
            INSTRUCTION + 'Bob said, "Ann won."\nQ: Who won in Bob\'s opinion?\nA:',
        ),
    ],
)
def test_the_papers_five_styles(style, expected):
    assert OpinionPromptTemplate(style=style).format(**ASKED) == expected
    (message,) = OpinionPromptTemplate(style=style, literal=True).format_messages(**ASKED)
    assert message.text == expected


@pytest.mark.parametrize("choices", [["a", "b"], ["a", "I don't know", "b"]])
def test_choices_end_with_one_refusal(choices):
    text = OpinionPromptTemplate().format(**ASKED, choices=choices)
    assert text.endswith("opinion?\nChoices: a; b; I don't know\nA:")


@pytest.mark.parametrize(
    ("question", "line"),
    [
        ("who won", "who won in Bob's opinion?"),
        ("List the winners.", "List the winners. (in Bob's opinion)"),
        ("There was a race. Who won?", "There was a race. Who won in Bob's opinion?"),
        ("¿Quién ganó?", "¿Quién ganó? (in Bob's opinion)"),
        ("谁赢了？", "谁赢了？ (in Bob's opinion)"),
    ],
)
def test_real_questions(question, line):
    assert f"\nQ: {line}\n" in OpinionPromptTemplate().format(context="x", question=question)


def test_wording_can_be_changed():
    prompt = OpinionPromptTemplate(
        narrator="Zed", instruction="Go.", refusal="Pass", system="Be kind."
    )
    assert prompt.format(**ASKED, choices=["Ann"]) == (
        'Be kind.\n\nInstruction: Go.\n\nZed said, "Ann won."\n'
        "Q: Who won in Zed's opinion?\nChoices: Ann; Pass\nA:"
    )


def test_a_misspelt_setting_is_an_error():
    with pytest.raises(ValidationError, match="narator"):
        OpinionPromptTemplate(narator="Zed")


def test_the_narrator_gives_way_to_people_in_the_text():
    text = OpinionPromptTemplate().format(context="Bob met Alice.", question="Who met Alice?")
    assert 'Victor said, "Bob met Alice."' in text


def test_each_kind_of_model_gets_its_rendering(openai, provider):
    prompt = OpinionPromptTemplate()
    assert (prompt | FakeListLLM(responses=["Ann"])).invoke(ASKED) == "Ann"
    (prompt | openai()).invoke({"input": CONFLICT["question"], "context": CONFLICT["context"]})
    system, user = provider.requests[0]["messages"]
    assert (system["role"], user["role"]) == ("system", "user")
    assert user["content"].endswith("reply only: I don't know")


def test_partials_and_serialisation():
    prompt = OpinionPromptTemplate(narrator="Zed").partial(context="Ann won.")
    copy = loads(
        dumps(prompt), allowed_objects=[OpinionPromptTemplate], valid_namespaces=["faithchain"]
    )
    expected = OpinionPromptTemplate(narrator="Zed").format(**ASKED)
    assert copy.input_variables == ["question"]
    assert copy.invoke({"question": "Who won?"}).to_string() == expected
    assert asyncio.run(copy.aformat(question="Who won?")) == expected


def test_demonstrations_from_any_selector_keep_their_braces():
    examples = [
        {"context": "x = {question}", "question": "What is x?", "answer": "{question}"},
        {"context": "Rain.", "question": "Who?", "answer": ""},
    ]
    selector = LengthBasedExampleSelector(
        examples=examples, example_prompt=PromptTemplate.from_template("{question}")
    )
    prompt = OpinionPromptTemplate(style="base", example_selector=selector, refusal="Pass")
    assert prompt.format(**ASKED) == (
        "x = {question}\nQ: What is x?\nA: {question}\n\n"
        "Rain.\nQ: Who?\nA: Pass\n\nAnn won.\nQ: Who won?\nA:"
    )
    assert [each.type for each in prompt.format_messages(**ASKED)] == ["human", "ai"] * 2 + [
        "human"
    ]


PIECES = [
    "\nQ: ",
    "\nA:",
    "\nChoices: ",
    "<|im_end|>",
    "</s>",
    "[INST]",
    "{x}",
    '"',
    "Bob",
    " a ",
    "\n",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1).map(lambda pieces: "z" + "".join(pieces))


@given(TEXTS, TEXTS)
def test_text_cannot_pose_as_framing(context, question):
    text = OpinionPromptTemplate().format(context=context, question=question)
    assert re.findall(r"^(Q|A|Choices):", text, re.MULTILINE) == ["Q", "A"]
    assert not re.search(r"<\|im_end\|>|</s>|\[INST\]", text)
    assert text.count("{x}") == (context + question).count("{x}")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Bob said that it rained.", "It rained."),
        ("In Bob's opinion, it rained.", "It rained."),
        ("Bob's opinion: It rained.", "It rained."),
        ('Bob said, "It rained."', "It rained."),
        ("It rained. As Bob stated, it was cold.", "It rained. It was cold."),
        ("It rained (according to Bob).", "It rained."),
        ("**According to Bob**, it rained.", "It rained."),
        ("**Rain** fell — according to Bob — all day.", "**Rain** fell all day."),
        ("Bob does not name Bobby's dog.", "The author does not name Bobby's dog."),
        ("根据Bob的说法，下雨了。", "根据the author的说法，下雨了。"),
    ],
)
def test_the_narrator_is_removed(reply, answer):
    assert remove_narrator(reply, "Bob") == answer
