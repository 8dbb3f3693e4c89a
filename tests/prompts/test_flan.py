import pytest
from hypothesis import given
from hypothesis import strategies as st

from faithchain import OpinionPromptTemplate
from faithchain.core.question import Question
from faithchain.prompts import flan
from faithchain.prompts.respelling import as_prose
from faithchain.text.words import WORD
from tests.cases import TIMETABLE


def render(question, context="It rained."):
    return flan.render(OpinionPromptTemplate().build_input(Question(question, []), context))


@pytest.mark.parametrize(
    ("question", "shown"),
    [("When did world war 2 end", "world war II end?"), ("When did World War 1 end", "War 1 end?")],
)
def test_the_question_is_in_the_contexts_numerals(question, shown):
    assert render(question, "World War II ended in 1945.").endswith(shown)


@pytest.mark.parametrize(
    ("question", "is_closed"),
    [
        ("Is the permit valid when it rains?", True),
        ("In version 2.1, can I export to .csv", True),
        ("I live abroad. Don't I get a refund?", True),
        ("Is it red or blue?", False),
        ("Can you tell me the price?", False),
        ("Can you share the deadline?", False),
        ("Can I get the address of the depot?", False),
        ("Do we know when it closes?", False),
        ("May 2020 revenue?", False),
        ("Could you list the fees?", False),
        ("Will Smith was born where?", False),
        ("If it rains, what happens?", False),
        ("Island ferries leave when?", False),
        ("Is it open? Name the hours.", False),
    ],
)
def test_only_a_closed_question_is_offered_yes_and_no(question, is_closed):
    prompt = render(question)
    assert ("- Yes\n- No" in prompt) is is_closed
    assert flan.refusal_in(prompt) in prompt


def test_the_row_asked_about_names_its_columns():
    prose = as_prose(TIMETABLE, "When does ferry 57 arrive?")
    assert "\nFerry: 57, Departs: 9:57, Arrives: 14:02, Fare: 157.\n" in prose
    assert "\nFerry: 56, 9:56, 14:03, 156.\n" in prose


def test_neighbouring_tables_and_empty_cells_stay_apart():
    text = "| Plan | Price |\n|---|\n| A | |\n| Office | Staff |\n|---|\n| Oslo | 45 |"
    prose = "Plan, Price.\nA is - (Price).\nOffice, Staff.\nOslo is 45 (Staff).\n"
    assert as_prose(text, "") == prose


def test_the_pronoun_is_no_numeral():
    assert render("What is on page 1?", "On that page I wrote a poem.").endswith("page 1?")


def test_short_bullets_become_a_list_and_sentences_stay():
    assert as_prose("Bring:\n- a towel\n- soap\n\nBye", "") == "Bring:\na towel, soap.\nBye"
    assert as_prose(text := "- Ann won.\n- Raj lost.\n-5 is cold", "") == text


@given(st.lists(st.sampled_from(["| a | b |", "|---|:-:|", "c | 1", "- d", "* e f", "", "g.\r"])))
def test_prose_keeps_every_word_in_order(lines):
    text = "\n".join(lines)
    remaining = iter(WORD.findall(as_prose(text, "c")))
    assert all(word in remaining for word in WORD.findall(text))
