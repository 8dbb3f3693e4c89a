from hypothesis import given
from hypothesis import strategies as st

from faithchain.text.prose import as_prose, spell_out_signs
from faithchain.text.words import WORD
from tests.cases import TIMETABLE


def test_raised_digits_and_fractions_stay_apart_from_their_number():
    assert spell_out_signs("10⁶ cells in 1½ cups") == "10^6 cells in 1 1/2 cups"


def test_the_row_asked_about_names_its_columns():
    prose = as_prose(TIMETABLE, "When does ferry 57 arrive?")
    assert "\nFerry: 57, Departs: 9:57, Arrives: 14:02, Fare: 157.\n" in prose
    assert "\nFerry: 56, 9:56, 14:03, 156.\n" in prose


def test_neighbouring_tables_and_empty_cells_stay_apart():
    text = "| Plan | Price |\n|---|\n| A | |\n| Office | Staff |\n|---|\n| Oslo | 45 |"
    prose = "Plan, Price.\nA is - (Price).\nOffice, Staff.\nOslo is 45 (Staff).\n"
    assert as_prose(text, "") == prose


def test_short_bullets_become_a_list_and_sentences_stay():
    assert as_prose("Bring:\n- a towel\n- soap\n\nBye", "") == "Bring:\na towel, soap.\nBye"
    assert as_prose(text := "- Ann won.\n- Raj lost.\n-5 is cold", "") == text


@given(st.lists(st.sampled_from(["| a | b |", "|---|:-:|", "c | 1", "- d", "* e f", "", "g.\r"])))
def test_prose_keeps_every_word_in_order(lines):
    text = "\n".join(lines)
    remaining = iter(WORD.findall(as_prose(text, "c")))
    assert all(word in remaining for word in WORD.findall(text))
