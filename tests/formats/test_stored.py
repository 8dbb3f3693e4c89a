"""Files as each released format wrote them. Add a sample for a new version; never change one."""

import shutil
from pathlib import Path

from langchain_core.embeddings import DeterministicFakeEmbedding

from faithchain import AbstainingQAChain, Calibration, CounterfactualExampleSelector
from faithchain.evaluation.log import Log
from faithchain.evaluation.report import read_report, summarise
from tests.cases import CONFLICT

HERE = Path(__file__).parent


def test_calibration_v1(openai):
    chain = AbstainingQAChain(openai(), calibration=HERE / "calibration-v1.json")
    answer = chain.invoke({"question": "Who sang?", "context": "Bosco sang."})
    assert (answer.calibrated, answer.abstained) == (True, False)
    assert chain.pipeline.judge.calibration.bound.max_error == 0.2


def test_calibration_v1_of_a_model_in_process_keeps_its_threshold(openai):
    path = HERE / "calibration-v1-local.json"
    chain = AbstainingQAChain(openai(), judge="local", calibration=path)
    answer = chain.invoke(CONFLICT)
    assert (answer.calibrated, answer.abstained) == (True, False)
    assert chain.pipeline.judge.calibration.trade == Calibration.load(path).trade


def test_calibration_v2(openai):
    chain = AbstainingQAChain(openai(), calibration=HERE / "calibration-v2.json")
    assert chain.invoke({"question": "Who sang?", "context": "Bosco sang."}).calibrated


def test_run_log_v1():
    path = HERE / "run-v1.jsonl"
    rows = summarise(Log.read(path), path).rows
    assert [(row.method, row.metrics["All"].value) for row in rows] == [
        ("ordinary", 50),
        ("faithchain", 100),
    ]


def test_run_log_v2():
    before, after = read_report(HERE / "run-v2.jsonl").rows
    assert [row.metrics["unsupported"].value for row in (before, after)] == [50, 0]


def test_example_store_v1(tmp_path):
    shutil.unpack_archive(HERE / "examples-v1.zip", tmp_path)
    selector = CounterfactualExampleSelector(
        DeterministicFakeEmbedding(size=4), persist_directory=tmp_path
    )
    selected = selector.select_examples({"question": "Who?"})
    assert {each["answer"] for each in selected} == {"Bosco", "I don't know"}
