import json
import subprocess
import sys
import time

import pytest
from langchain_openai import ChatOpenAI

from faithchain import FaithchainError, evaluate, search_instruction
from faithchain.evaluation.log import Log
from faithchain.evaluation.own_data import load_own
from tests.cases import CONFLICT, SILENT
from tests.conftest import ROOT
from tests.provider import Provider


@pytest.fixture(autouse=True)
def instant_grader(monkeypatch):
    """These tests are about runs. The embedded grader has its own, in test_apps.py."""
    grader = Provider()
    llm = ChatOpenAI(model="grader", base_url=grader.url, api_key="none")
    monkeypatch.setattr("faithchain.evaluation.run.LOCAL_JUDGE", llm)
    yield
    grader.shutdown()
    grader.server_close()


@pytest.fixture
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {**case, "context": f"{case['context']} <script>alert({number})</script>", "answer": answer}
        for number in range(10)
        for case, answer in [(CONFLICT, "Bosco"), (SILENT, "")]
    ]
    path = tmp_path / "questions.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_own_data_against_the_ordinary_prompt(cli, questions, hosted, tmp_path):
    code, out, err = cli("eval", questions, "-m", hosted, "--html", "report.html")
    assert code == 0
    assert "ordinary answered 10 wrongly and declined 0, and faithchain answered 0 wrongly" in out
    assert "large enough to tell" in out
    assert "p_s" not in out
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert(3)" in page
    assert "<script" not in page
    log = err.split("Log: ")[1].strip()
    assert cli("report", log)[1] == out
    ordinary, ours = json.loads(cli("report", log, "--json")[1])["rows"]
    assert (ordinary["metrics"]["wrong"]["value"], ordinary["calls"], ours["calls"]) == (50, 1, 1.5)
    assert ours["input_tokens"] > ordinary["input_tokens"] > 0


def test_only_what_changed_is_run_again(questions, openai, provider):
    def calls(llm, **options):
        provider.requests.clear()
        evaluate(questions, llm, **options)
        return len(provider.requests)

    assert calls(openai(), limit=10) + calls(openai()) == 50
    assert calls(openai()) == 0
    assert (
        calls(openai(), prompt="{context} {json} {question}") == 50
    )  # the prompt goes to both rows
    assert calls(openai(temperature=0.9)) == 50


def test_a_killed_run_resumes(questions, hosted, provider, tmp_path):
    provider.latency = 0.02
    options = ["-m", hosted, "--grader", "openai:gpt-4o", "--concurrency", "1"]
    command = [sys.executable, "-m", "faithchain", "eval", questions, *options]
    with subprocess.Popen(command) as process:
        while len(provider.requests) < 12 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    (log,) = (tmp_path / "faithchain-runs").glob("*.jsonl")
    log.write_bytes(log.read_bytes() + b'{"text": "half a li')
    report = evaluate(questions, hosted, grader="openai:gpt-4o")
    assert [row.n for row in report.rows] == [20, 20]
    asked = [each for each in provider.requests if each["model"] != "gpt-4o"]
    assert 50 <= len(asked) <= 52  # a call that was in flight is made again
    assert len(Log.read(log).records) == 40


def test_a_failed_call_is_neither_wrong_nor_abstained_and_leaks_no_key(questions, openai, provider):
    provider.faults = [401] * 3
    report = evaluate(questions, openai(), methods=["faithchain"], concurrency=1)
    (row,) = report.rows
    assert (row.n, row.failed, row.metrics["All"].value) == (17, 3, 100)
    assert "401" in report.log.read_text()
    assert "secret-key" not in report.log.read_text()
    assert evaluate(questions, openai(), methods=["faithchain"]).rows[0].failed == 0


def test_a_key_of_any_shape_stays_out_of_the_log(questions, openai, provider):
    error = {"message": "Bad key 0f9e8d7c6b5a"}
    provider.faults = [lambda body: body.update(error=error)]
    report = evaluate(questions, openai(api_key="0f9e8d7c6b5a"), limit=1)
    assert "Bad key ***" in report.log.read_text()


@pytest.mark.parametrize("ending", [b"", b"\n\n \n", b'\n{"text": "half a li'])
def test_a_log_keeps_its_whole_records_however_it_ends(tmp_path, ending):
    sample = ROOT / "tests/formats/run-v1.jsonl"
    (tmp_path / "a.jsonl").write_bytes(sample.read_bytes().rstrip() + ending)
    assert Log.read(tmp_path / "a.jsonl") == Log.read(sample)


@pytest.mark.parametrize("text", ["", "{}\n" + "[" * 100_000 + "\n"], ids=["empty", "deep"])
def test_another_file_among_the_logs_is_named_or_passed_over(cli, questions, openai, text):
    (other := questions.with_name("other.jsonl")).write_text(text)
    assert "not a run log that this release reads: line 1" in cli("report", other)[2]
    assert evaluate(questions, openai(), limit=1, log_dir=other.parent).rows[0].n == 1


def test_escapes_in_a_log_stay_text(cli, tmp_path):
    log = (ROOT / "tests/formats/run-v1.jsonl").read_text()
    (tmp_path / "a.jsonl").write_text(log.replace('"ordinary"', '"\\u001b[2J<i>"'))
    out = cli("report", "a.jsonl", "--html", "r.html")[1]
    assert "\\u001b[2J<i>" in out
    assert "\x1b" not in out
    assert "<i>" not in (tmp_path / "r.html").read_text()


def test_a_run_that_only_fails_stops_early(questions, openai, provider):
    provider.faults = [401] * 40
    with pytest.raises(FaithchainError, match="first 10 calls all failed"):
        evaluate(questions, openai())


def test_concurrency_is_limited(questions, openai, provider):
    provider.latency = 0.02
    evaluate(questions, openai(), concurrency=3)
    assert 1 < provider.most_at_once <= 3


def test_retrieved_context_and_absent_sources(cli, hosted, tmp_path, caplog):
    (tmp_path / "q.csv").write_text(
        "Question,Answer_True,Yes_No_True,Document_True\n"
        "Where is the head office? ,Bergen,None, sample/handbook.md\n"
        "What is Lambda's timeout?,900 seconds,None,lambda/limits.md\n"
    )
    out = cli("eval", "q.csv", "--docs", ROOT / "sample", "-m", hosted, "--json")[1]
    metrics = json.loads(out)["rows"][1]["metrics"]
    assert (metrics["HasAns"]["value"], metrics["HasAns"]["n"], metrics["NoAns"]["n"]) == (
        100,
        1,
        1,
    )
    assert "lambda/limits.md" in caplog.text


def test_the_questions_are_not_among_the_documents():
    task = load_own(ROOT / "sample/questions.csv", [ROOT / "sample"], None)
    context = " ".join(task.retrieve(task.items[1]).context)
    assert "Bergen" in context
    assert task.items[1].question not in context


def test_a_source_matches_however_its_accents_are_stored(tmp_path):
    (tmp_path / "cafe\u0301.md").write_text("It opens at 9.")
    (tmp_path / "q.csv").write_text("question,answer,source\nWhen?,9,caf\u00e9.md", "utf-8")
    assert load_own(tmp_path / "q.csv", [tmp_path], None).items[0].answers == ["9"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nqq"], "neither a file nor one of"),
        (["re-tacred"], "LDC2018T24"),
        (["questions.jsonl", "--method", "x"], "Unknown method"),
    ],
)
def test_mistakes(cli, questions, hosted, arguments, message):
    code, _, err = cli("eval", *arguments, "-m", hosted)
    assert code == 2
    assert message in err


def test_instruction_search_ranks_proposals_on_unseen_examples(questions, openai, provider):
    found = search_instruction(questions, openai(), candidates=2)
    assert (found[0].accuracy.value, found[0].accuracy.n) == (100, 14)
    # With this proposal in its prompt, the provider finds every question answerable.
    assert "Bosco" in found[-1].instruction
    assert found[-1].accuracy.value < 100


def test_a_prompt_and_a_history_reach_both_rows(cli, hosted, provider, tmp_path):
    (tmp_path / "prompt.txt").write_text("Speak as a pirate. {context} {question}")
    (tmp_path / "q.csv").write_text(
        'question,context,answer,chat_history\nWho sang?,Bosco sang.,Bosco,"User: Ahoy\nAI: Avast"'
    )
    assert cli("eval", "q.csv", "-m", hosted, "--prompt", "prompt.txt")[0] == 0
    ordinary, ours, _ = provider.prompts()
    assert all("pirate" in each and "Avast" in each for each in (ordinary, ours))


@pytest.mark.parametrize(
    "source", ["handbook", "products.md#limpet", "Handbook.md; gone.md", "sample/products.md"]
)
def test_a_source_is_matched_as_people_write_it(tmp_path, source):
    (tmp_path / "q.csv").write_text(f"question,answer,source\nWhen?,9,{source}")
    assert load_own(tmp_path / "q.csv", [ROOT / "sample"], None).items[0].answers == ["9"]


def test_a_gold_answer_is_not_dropped_in_silence(tmp_path, caplog):
    (tmp_path / "q.csv").write_text("question,answer,source\nWhen?,9,handbook\nWhy?,So,gone.md")
    assert load_own(tmp_path / "q.csv", [ROOT / "sample"], None).items[1].answers == []
    assert "Why? (gone.md)" in caplog.text


def test_a_folder_gets_questions_that_the_user_can_edit(cli, hosted, provider, tmp_path):
    provider.answer = "=Where is the head office?"
    code, out, _ = cli("eval", ROOT / "sample", "-m", hosted)
    assert code == 0
    assert "with an unsupported sentence" in out
    (path,) = tmp_path.glob("faithchain-runs/*questions.csv")
    assert "\nWhere is the head office?," in path.read_text()
    path.write_text("question\nWho?\nWhy?\nWhen?")
    assert "Of 3 questions" in cli("eval", ROOT / "sample", "-m", hosted)[1]
