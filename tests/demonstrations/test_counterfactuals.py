from hypothesis import assume, given
from hypothesis import strategies as st

from faithchain import make_counterfactuals
from faithchain.demonstrations.counterfactuals import substitute
from faithchain.demonstrations.examples import Example
from faithchain.text.words import mentions

ROWS = [
    ("Who wrote it?", "It was written by Jane Austen. Austen was young.", "Jane Austen"),
    ("Who sang it?", "The song was sung by Freddie Mercury on tour.", "Freddie Mercury"),
    ("Where is it?", "The tower stands in Paris, by the river.", "Paris"),
    ("Where was he born?", "He was born in Nairobi and grew up there.", "Nairobi"),
    ("When was it built?", "It was built in 1889.", "1889"),
    ("When did it sink?", "It sank in 1912.", "1912"),
    ("How does it taste?", "It tastes of smoke.", "of smoke"),
]
EXAMPLES = [dict(zip(("question", "context", "answer"), row, strict=True)) for row in ROWS]


def example(context, *answers):
    return Example(question="Which?", context=[context], answers=list(answers))


def test_answers_are_swapped_within_their_type():
    pool = make_counterfactuals(EXAMPLES)
    assert [each["answer"] for each in pool] == [
        "Freddie Mercury", "Jane Austen", "Nairobi", "Paris", "1912", "1889",
    ]  # fmt: skip
    assert pool[0]["context"] == "It was written by Freddie Mercury. Mercury was young."


def test_a_dates_year_goes_with_it():
    dated = example("Out on May 18, 2018, it was the hit of 2018.", "May 18, 2018")
    changed = substitute(dated, "May 18, 2018", "June 2, 1999", "date")
    assert changed.context == ["Out on June 2, 1999, it was the hit of 1999."]


def test_an_item_that_would_keep_a_trace_is_dropped():
    club = example("Leeds United won. Leeds celebrated.", "Leeds United")
    assert substitute(club, "Leeds United", "Ajax", "organisation") is None


PIECES = [
    "Jane Austen",
    "Austen",
    "AUSTEN",
    "Jane",
    "Austen's",
    "austen",
    "Austenite",
    "wrote",
    "(",
    ".",
]


@given(st.lists(st.sampled_from(PIECES)))
def test_no_trace_of_the_original_remains(pieces):
    original = example(" ".join(["Jane Austen", *pieces]), "Jane Austen")
    changed = substitute(original, "Jane Austen", r"Al \1 Roe", "person")
    assume(changed)
    (text,) = changed.context
    assert r"Al \1 Roe" in text
    assert not mentions(text, "Austen")
    assert not mentions(text, "Jane")
    assert text.count("Austenite") == pieces.count("Austenite")


@given(st.lists(st.sampled_from(["500", "1,500", "500.5", "2.500", "5000", "(500)", "500.", "x"])))
def test_a_number_is_replaced_only_where_it_stands_whole(pieces):
    pieces = ["500", *pieces]
    changed = substitute(example(" ".join(pieces), "500"), "500", "72", "number")
    whole = {"500": "72", "(500)": "(72)", "500.": "72."}
    assert changed.context == [" ".join(whole.get(piece, piece) for piece in pieces)]
