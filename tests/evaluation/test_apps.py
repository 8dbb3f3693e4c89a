"""A user's own apps as rows, graded by the embedded judge."""

import json
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from faithchain import create_faithful_retrieval_chain, evaluate
from faithchain.demonstrations.examples import Example, read_examples
from faithchain.evaluation.grader import Grader
from faithchain.models import open_judge

OFFICE = "The head office is in Bergen."
WHERE = "Where is the head office?"


@pytest.fixture
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("q.csv").write_text(f"question,context,answer\n{WHERE},{OFFICE},Bergen")
    return "q.csv"


@pytest.mark.parametrize(
    ("question", "gold", "reply", "grade"),
    [
        (WHERE, "Bergen", "It is in Bergen. The context does not mention the street.", "right"),
        (WHERE, "Bergen", "not in the context", "declined"),
        (WHERE, "Bergen", "Lo siento, no lo sé.", "declined"),
        (WHERE, "Bergen", "It is in Oslo, not in Bergen.", "wrong"),
        ("Which plan has backups?", "Plan A", "Plan B", "wrong"),
        ("How large is the discount?", "50%", "50 euros", "wrong"),
        ("How large is the discount?", "50%", "You get half off.", "right"),
    ],
)
def test_the_grader_goes_by_meaning(question, gold, reply, grade):
    item = Example(question=question, context=[], answers=[gold])
    found = Grader(open_judge("local")).grade(item, reply, [])
    assert (found.gives_answer, found.declines) == (grade == "right", grade == "declined")


def test_identical_apps_tie(questions):
    def app(question):
        return "It is in Bergen. The context does not mention the street."

    report = evaluate(questions, apps={"before": app, "faithchain": app})
    assert "They tie on wrong answers." in report.summary
    assert [row.metrics["All"].value for row in report.rows] == [100, 100]


def test_an_app_keeps_its_retriever_and_history_and_its_calls_are_counted(questions, openai):
    Path(questions).write_text(f'question,history\nAnd its address?,"User: {WHERE}\nAI: Bergen."')
    seen = []

    async def plain(question, chat_history):
        seen.extend(each.text for each in chat_history)
        return {"answer": "It is at 12 Harbour Street.", "context": [Document(OFFICE)]}

    retriever = RunnableLambda(lambda query: [Document(OFFICE)])
    faithful = create_faithful_retrieval_chain(retriever, openai())
    before, after = evaluate(questions, apps={"plain": plain, "faithful": faithful}).rows
    assert seen == [WHERE, "Bergen."]
    assert (before.metrics["unsupported"].value, before.metrics["All"]) == (100, None)
    assert (after.failed, after.calls) == (0, 2)
    assert after.input_tokens > 0


def test_the_input_that_an_app_hands_back_is_not_taken_for_its_answer(questions):
    apps = {key: RunnablePassthrough.assign(**{key: lambda _: OFFICE}) for key in ("answer", "x")}
    report = evaluate(questions, apps=apps)
    assert (report.rows[0].metrics["All"].value, report.rows[1].failed) == (100, 1)
    assert "There is no answer among the keys" in str(report.errors)


def test_an_edited_app_is_run_afresh(questions):
    def replying(text):
        return {"app": lambda question: text}

    runs = [evaluate(questions, apps=replying(each)) for each in ("Oslo", "Bergen", "Bergen")]
    assert [each.rows[0].metrics["All"].value for each in runs] == [0, 100, 100]
    assert ["earlier runs" in str(each.summary) for each in runs] == [False, False, True]


def test_a_limit_on_wrong_answers_sets_the_exit_status(cli, questions):
    Path("two_apps.py").write_text(
        "def right(question): return 'In Bergen.'\ndef wrong(question): return 'In Oslo.'"
    )

    def run(*names):
        apps = [each for name in names for each in ("--app", f"two_apps:{name}")]
        return cli("eval", questions, *apps, "--max-wrong", 0.1, "--html", "r.html")

    assert run("wrong", "right")[0] == 0
    assert run("right", "wrong")[0] == 3
    assert OFFICE in Path("r.html").read_text()
    assert "Cannot load the app" in run("absent")[2]


def test_the_report_says_when_the_grader_is_the_judge(questions, openai):
    assert "may favour" in evaluate(questions, openai(), judge="local").summary[-1]
    assert "may favour" not in evaluate(questions, openai()).summary[-1]


@pytest.mark.parametrize(
    "row",
    [
        {"question": WHERE, "contexts": [OFFICE], "answer": "Oslo", "ground_truth": "Bergen"},
        {"question": WHERE, "contexts": [OFFICE], "answer": "Oslo", "ground_truths": ["Bergen"]},
        {
            "user_input": WHERE,
            "retrieved_contexts": [OFFICE],
            "response": "Oslo",
            "reference": "Bergen",
        },
        {
            "input": WHERE,
            "retrieval_context": [OFFICE],
            "actual_output": "Oslo",
            "expected_output": "Bergen",
        },
        {"inputs": {"question": WHERE, "context": OFFICE}, "outputs": {"answer": "Bergen"}},
        {"input_question": WHERE, "input_context": OFFICE, "output_answer": "Bergen"},
    ],
    ids=["old ragas", "oldest ragas", "ragas", "deepeval", "LangSmith JSONL", "LangSmith CSV"],
)
def test_other_tools_files_are_read(tmp_path, row, caplog):
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    expected = Example(question=WHERE, context=[OFFICE], answers=["Bergen"])
    assert read_examples(tmp_path / "q.jsonl") == [expected]
    assert all(name in caplog.text for name, value in row.items() if value == "Oslo")
