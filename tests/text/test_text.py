"""Splitting and evidence: offsets always point at the document's own words."""

from hypothesis import given
from hypothesis import strategies as st

from faithchain.core.question import Passage, Question
from faithchain.text.chunks import into_sentences, split
from faithchain.text.sentences import sentence_spans
from faithchain.text.words import estimate_tokens, mentions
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


@given(TEXTS)
def test_evidence_offsets_point_into_the_document(text):
    chunks = list(split(Passage(text, 3, {"id": 1}), 20))
    evidence = [each.as_evidence() for each in into_sentences(Question("", []), chunks)]
    assert evidence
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
