"""Every recipe, on a real model."""

import json
import os
import runpy
import signal
import sys

import pytest
from distributed import Client

from faithchain import AbstainingQAChain, Answer
from faithchain.demonstrations.examples import bundled
from faithchain.evaluation.report import read_report
from faithchain.models import DEFAULT_MODEL
from integrations.dask_cluster import answer_all, local_cluster
from tests.cases import SMALL_SEQ2SEQ

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def recipe(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(
            f"{os.path.dirname(__file__)}/../integrations/{name}.py", run_name="__main__"
        )
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def smol(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)
    return "ollama:smol"


def test_one_line_swap(recipe, smol):
    _, _, answered, _, made_up, declined = recipe("one_line_swap", smol)
    assert "Bergen" in answered
    assert "chief executive" in made_up
    assert "know" not in made_up
    assert declined == "  after:  I don't know"


def test_before_and_after(recipe, smol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tally, *_, log = recipe("before_and_after", smol, "3")
    assert tally.startswith("Of 3 questions, before answered")
    before, after = read_report(tmp_path / log.removeprefix("Log: ")).rows
    assert before.calls == 1
    assert min(row.metrics["HasAns"].value for row in (before, after)) > 0


def test_lcel(recipe, smol):
    output = "\n".join(recipe("lcel", smol))
    answered, fallback = output.split("(Not from the documents) ")
    assert "Bergen" in answered
    assert "Paris" in fallback


def test_agent(recipe, smol):
    *answered, declined = recipe("agent", smol)
    assert "Bergen" in answered[-1]
    assert "handbook.md" in answered[-1]
    assert declined == "I don't know []"


@pytest.mark.parametrize("name", ["langgraph_node", "retrieval_qa", "community_bm25"])
def test_recipes_on_the_embedded_model(recipe, name):
    answered, declined = recipe(name, DEFAULT_MODEL)
    assert "Bergen" in answered
    assert declined.startswith("I don't know")


def test_dask_gives_the_same_answers_and_loses_none_with_a_worker(recipe, tmp_path):
    questions = [example.as_input() for example in bundled("calibration.jsonl")[:10]]
    chain = AbstainingQAChain(SMALL_SEQ2SEQ, judge=SMALL_SEQ2SEQ)
    expected = [
        (answer.text, pytest.approx(answer.p_idk, abs=1e-4)) for answer in chain.batch(questions)
    ]
    alone = AbstainingQAChain(SMALL_SEQ2SEQ).invoke(questions[0])
    (tmp_path / "q.jsonl").write_text(json.dumps(questions[0]))
    with local_cluster() as cluster, Client(cluster) as client:
        lines = recipe(
            "dask_cluster", SMALL_SEQ2SEQ, str(tmp_path / "q.jsonl"), cluster.scheduler_address
        )
        assert Answer.model_validate_json(*lines).text == alone.text
        victim, _ = client.run(os.getpid).values()
        answers = answer_all(client, chain, questions)
        first = next(answers)
        os.kill(victim, signal.SIGKILL)
        assert [(each.text, each.p_idk) for each in [first, *answers]] == expected
