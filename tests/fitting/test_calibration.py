import json
import math
import random

import numpy as np
import pytest

from faithchain import AbstainingQAChain, Calibration, OpinionPromptTemplate, UsageError
from faithchain.demonstrations.examples import bundled
from faithchain.fitting.bound import answers_needed, pick_threshold
from faithchain.fitting.calibrating import observe
from faithchain.fitting.synthetic import write_examples
from faithchain.text.words import mentions
from tests.cases import CONFLICT, SILENT, SMALL_SEQ2SEQ


def labelled(count, wrong=0):
    """Half are answerable. The provider answers the first `wrong` of those wrongly."""
    answers = ["Madonna"] * wrong + ["Bosco"] * (count // 2 - wrong)
    return [{**CONFLICT, "answer": each} for each in answers] + [{**SILENT, "answer": ""}] * (
        count // 2
    )


def test_labelled_examples_make_a_calibration_that_loads(openai, tmp_path):
    chain = AbstainingQAChain(openai())
    assert not chain.invoke(CONFLICT).calibrated
    chain.calibrate(labelled(20)).save(tmp_path / "c.json")
    loaded = AbstainingQAChain(openai(), calibration=tmp_path / "c.json")
    assert loaded.invoke(CONFLICT) == chain.invoke(CONFLICT)
    assert [(a.calibrated, a.abstained) for a in loaded.batch([CONFLICT, SILENT])] == [
        (True, False),
        (True, True),
    ]
    assert not loaded.invoke({**CONFLICT, "choices": ["Bosco", "Sting"]}).calibrated


def test_a_calibration_for_anything_else_is_an_error(openai):
    calibration = AbstainingQAChain(openai()).calibrate(labelled(20))
    for llm, prompt, what in [
        (openai(model="gpt-4o"), None, "model"),
        (openai(logprobs=False), None, "method"),
        (openai(), OpinionPromptTemplate(style="base"), "prompt"),
    ]:
        with pytest.raises(UsageError, match=f"fitted for the {what}"):
            AbstainingQAChain(llm, prompt=prompt, calibration=calibration)


def test_the_embedded_judge_can_be_calibrated_with_any_writer_and_prompt(openai):
    chain = AbstainingQAChain(openai(), judge="local", prompt=OpinionPromptTemplate(style="base"))
    assert chain.invoke(SILENT).calibrated
    calibration = chain.calibrate(labelled(10))
    assert AbstainingQAChain(calibration=calibration).invoke(SILENT).abstained


def test_the_shipped_calibration_stays_unless_a_new_one_is_shown_to_be_better(openai):
    chain = AbstainingQAChain(openai(), judge="local")
    before = chain.invoke(SILENT).p_idk
    calibration = chain.calibrate(labelled(10))
    assert not calibration.is_new
    assert calibration.outcome.startswith("Kept the calibration that was in use")
    assert chain.invoke(SILENT).p_idk == before


def test_a_calibration_that_decides_better_is_taken(openai, provider):
    provider.doubt = 0.95  # so the judge declines every question, though it ranks them well
    chain = AbstainingQAChain(openai())
    assert chain.invoke(CONFLICT).abstained
    assert "10 better and 0 worse" in chain.calibrate(labelled(20)).outcome
    assert not chain.invoke(CONFLICT).abstained


def test_max_error(openai):
    chain = AbstainingQAChain(openai())
    calibration = chain.calibrate(labelled(120), max_error=0.2)
    assert (calibration.bound.max_error, calibration.bound.examples) == (0.2, 80)
    assert [answer.abstained for answer in chain.batch([CONFLICT, SILENT])] == [False, True]
    with pytest.raises(UsageError, match="No threshold"):
        chain.calibrate(labelled(120, wrong=30), max_error=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"examples": labelled(40), "max_error": 0.05}, "at least 201 examples"),
        ({"examples": labelled(40), "max_error": 5}, "between 0 and 1"),
        ({"examples": labelled(40)[:20]}, "got 20 and 0"),
        ({"max_error": 0.05}, "labelled examples"),
        ({"documents": ["Too short."]}, "10 passages"),
    ],
)
def test_what_cannot_be_done_is_said_before_any_call(openai, provider, arguments, message):
    with pytest.raises(UsageError, match=message):
        AbstainingQAChain(openai()).calibrate(**arguments)
    assert not provider.requests


def test_the_bound_holds_and_is_not_vacuous():
    """With scores uniform and P(wrong | score) = score / 4, a threshold t errs on t / 8."""
    draws, thresholds = np.random.default_rng(0), []
    for _ in range(300):
        earlier, scores = draws.random(300), draws.random(4000)
        thresholds.append(
            pick_threshold(earlier, scores, draws.random(4000) < scores / 4, 0.05) or 0
        )
    assert np.mean(np.array(thresholds) / 8 > 0.05) <= 0.1
    assert np.mean(thresholds) > 0.15
    assert math.pow(0.95, answers_needed(0.05)) <= 0.1 / 3


def test_questions_from_documents_withhold_their_answer(monkeypatch):
    passages = list(dict.fromkeys(each.context[0] for each in bundled("calibration.jsonl")))
    monkeypatch.setattr("faithchain.fitting.synthetic._QUESTIONS", 3)
    examples = write_examples(AbstainingQAChain().pipeline, random.Random(0).sample(passages, 11))
    assert len(examples) >= 4
    for asked, withheld in zip(examples[::2], examples[1::2], strict=True):
        assert (withheld.question, withheld.answers) == (asked.question, [])
        assert not mentions(" ".join(withheld.context), asked.answers[0])


def test_an_answer_that_the_model_cannot_write_does_not_end_a_calibration(monkeypatch):
    pipeline = AbstainingQAChain(SMALL_SEQ2SEQ, judge=SMALL_SEQ2SEQ).pipeline
    unknown = pipeline.writer.tokenizer.unk_token_id
    monkeypatch.setattr(pipeline.writer.engine, "generate", lambda *_: [unknown])
    examples = [each for each in bundled("calibration.jsonl") if each.answers and not each.choices]
    assert observe(pipeline, examples[0]).wrong is None
    assert write_examples(pipeline, [each.context[0] for each in examples]) == []


def test_the_command_with_the_bundled_set(cli, hosted, tmp_path):
    code, out, _ = cli("calibrate", "--model", hosted)
    assert code == 0
    assert "before" in out
    (tmp_path / "a.txt").write_text(CONFLICT["context"])
    out = cli("ask", "Who?", "a.txt", "-m", hosted, "--calibration", "calibration.json", "--json")[
        1
    ]
    assert json.loads(out)["calibrated"]


@pytest.mark.parametrize(
    ("text", "message"), [('{"version": 3}', "Upgrade"), ("[", "not a calibration")]
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        Calibration.load(tmp_path / "c.json")
