"""`AnswerChecker` and `faithchain check`."""

import asyncio
import json
import pickle

import pytest
from langchain_core.documents import Document

from faithchain import AnswerChecker, UsageError
from tests.cases import FILLER

CONTEXT = [Document("It rained. Bosco sang the song.", metadata={"source": "a.md"})]
ANSWER = "\n Hello! Bosco sang it. Lady Gaga wrote it."


@pytest.mark.parametrize("judge", ["local", "hosted"])
def test_claims_point_into_the_answer_and_the_context(hosted, judge):
    checker = pickle.loads(pickle.dumps(AnswerChecker(hosted if judge == "hosted" else judge)))
    values = {"answer": ANSWER, "context": CONTEXT}
    claims = checker.invoke(values)
    assert [(ANSWER[each.start : each.end], each.supported) for each in claims] == [
        ("Hello!", None),
        ("Bosco sang it.", True),
        ("Lady Gaga wrote it.", False),
    ]
    (evidence,) = claims[1].evidence
    assert (evidence.start, evidence.end, evidence.metadata) == (11, 31, {"source": "a.md"})
    assert asyncio.run(checker.ainvoke(values)) == claims
    assert checker.invoke({"answer": " ", "context": CONTEXT}) == []
    assert not checker.invoke({"answer": "Bosco sang.", "context": []})[0].supported


def test_a_server_finds_its_sources_in_a_context_past_its_window(openai, provider):
    checker = AnswerChecker(openai(profile={"max_input_tokens": 1024}))
    claims = checker.invoke({"answer": "Bosco sang it. " * 9, "context": [*FILLER, *CONTEXT]})
    assert [each.evidence[0].document for each in claims] == [49] * 9
    assert max(map(len, provider.prompts())) < 1024 * 4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("Ann won.", "'answer' as text"),
        ({"answer": "Ann won."}, "Give 'context'"),
        ({"answer": "x" * 200_001, "context": ""}, "limit is 200,000"),
    ],
    ids=range(3),
)
def test_bad_input_names_the_cause(hosted, values, message):
    with pytest.raises(UsageError, match=message):
        AnswerChecker(hosted).invoke(values)


def test_the_command_reads_jsonl_and_csv_alike(cli, hosted, tmp_path):
    rows = [("Who?", "Bosco did."), ("Who else?", "Gaga did.")]
    documents = [{"page_content": "Bosco sang."}]
    lines = [json.dumps({"input": q, "answer": a, "context": documents}) for q, a in rows]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    cells = "".join(f"{question};{answer};Bosco sang.\n" for question, answer in rows)
    (tmp_path / "a.csv").write_text(f"March log\nQuestion;Response;Context\n{cells}")
    first, second = (cli("check", name, "--judge", hosted) for name in ("a.jsonl", "a.csv"))
    assert first == second
    assert first[1].startswith("Answer 2. Who else?\n  Not in the documents: Gaga did.\n1 of 2")
    printed = cli("check", "a.csv", "--judge", hosted, "--json")[1].splitlines()
    assert [json.loads(each)["claims"][0]["supported"] for each in printed] == [True, False]


def test_the_command_names_a_bad_row(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"answer": "Ann won."}')
    code, _, error = cli("check", "a.jsonl")
    assert (code, "line 1: there is no 'context'" in error) == (2, True)
