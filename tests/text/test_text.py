"""Splitting and evidence: offsets always point at the document's own words."""

from hypothesis import given
from hypothesis import strategies as st

from faithchain.core.question import Passage
from faithchain.text.chunks import split
from faithchain.text.quotes import find_quotes, find_support
from faithchain.text.words import estimate_tokens, mentions, sentence_spans
from tests.cases import TIMETABLE

PIECES = [
    "Ann won. ",
    "\n\n",
    "长城很长。",
    "x" * 90,
    " 3.5 ",
    "Dr. Lee",
    "İß",
    '"',
    "! ",
    "\r\n",
    "7",
]
TEXTS = st.lists(st.sampled_from(PIECES)).map(lambda pieces: "Start " + "".join(pieces))


@given(TEXTS, st.integers(8, 60))
def test_chunks_are_verbatim_bounded_and_lose_nothing(text, size):
    covered = set()
    for chunk in split(Passage(text, 0, {}), size):
        assert text[chunk.offset :].startswith(chunk.text)
        assert estimate_tokens(" ".join(chunk.text.split())) <= size
        covered |= set(range(chunk.offset, chunk.offset + len(chunk.text)))
    assert all(character.isspace() for at, character in enumerate(text) if at not in covered)


@given(TEXTS, TEXTS)
def test_evidence_offsets_point_into_the_document(text, answer):
    chunks = list(split(Passage(text, 3, {"id": 1}), 20))
    evidence = find_support(answer, "Who won?", chunks) + find_quotes(["start", answer], chunks)
    assert len(evidence) >= 2
    assert all(
        text[each.start : each.end] == each.quote and each.document == 3 for each in evidence
    )


def test_every_part_of_a_split_table_has_its_header():
    first, *inside, after = split(Passage(f"{TIMETABLE}\n{'Dogs go free. ' * 40}", 0, {}), 200)
    assert first.header == after.header == ""
    assert len(inside) > 3
    for chunk in inside:
        assert chunk.readable.startswith("Summer sailings.\n| Ferry | Departs | Arrives | Fare |")


def test_a_wide_tables_rows_stay_whole_and_keep_their_header():
    names = "".join(f"| Quarterly revenue {year} " for year in range(2000, 2012))
    text = f"{names}|\n|---|\n" + "| Drill | Heavy. Ask first. Then sign | 229 |\n" * 40
    _, *chunks = split(Passage(text, 0, {}), 220)
    assert len(chunks) > 1
    assert all(chunk.readable.startswith(f"{names}|\n|---|\n| Drill") for chunk in chunks)


def test_support_is_the_sentence_with_the_answer():
    text = "The race was held in May. Ann Lee won the race. The race was long."
    (evidence,) = find_support("Ann Lee", "Who won the race in May?", [Passage(text, 0, {})])
    assert evidence.quote == "Ann Lee won the race."


def test_a_quote_must_match_whole_words():
    passages = [Passage("The fee is 150 euros.", 0, {})]
    assert not find_quotes(["The fee is 15"], passages)
    assert len(find_quotes(["The fee ... 150 euros"], passages)) == 2


def test_sentences_do_not_end_at_initials_or_decimals():
    text = "Dr. J. Lee paid 3.5 euros. He left.\n长城很长。好"
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    assert sentences == ["Dr. J. Lee paid 3.5 euros.", "He left.", "长城很长。", "好"]


def test_mentions_matches_whole_words():
    assert mentions("It was the BEATLES!", "The Beatles")
    assert mentions("长城在海南岛。", "海南岛")
    assert not mentions("in 19450", "1945")


def test_chinese_is_not_counted_as_one_word():
    assert estimate_tokens("长城位于海南岛" * 10) >= 140
