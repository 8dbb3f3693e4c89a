"""The metrics against examples worked by hand."""

import pytest

from faithchain.demonstrations.examples import Example
from faithchain.evaluation.log import Record
from faithchain.evaluation.metrics import METRICS, difference, estimate, wilson


def records(*rows, **item):
    return [
        Record(
            key="",
            model="m",
            method="x",
            index=index,
            text=text,
            abstained=text == "idk",
            p_idk=p_idk,
            item=Example(question="q", context=["c"], answers=[gold] if gold else [], **item),
        )
        for index, (text, gold, p_idk) in enumerate(rows)
    ]


def figures(kind, rows):
    return {name: estimate(metric, rows).value for name, metric in METRICS[kind].items()}


def test_conflict():
    replies = ["Bosco", "It was the BOSCO!", "Lady Gaga", "Boscombe", "idk"]
    rows = records(*((reply, "Bosco", None) for reply in replies), original=["Lady Gaga"])
    assert figures("conflict", rows) == pytest.approx(
        {"p_s": 40, "p_o": 20, "M_R": 100 / 3, "EM": 20}
    )


def test_a_model_that_says_nothing_has_no_memorisation_ratio():
    rows = records(("idk", "Bosco", None), original=["Lady Gaga"])
    assert estimate(METRICS["conflict"]["M_R"], rows) is None


def test_micro_f1_leaves_out_no_relation():
    pairs = [
        ("spouse", "spouse"),
        ("child", "spouse"),
        ("no relation", "child"),
        ("no relation",) * 2,
    ]
    rows = records(
        *((*pair, None) for pair in pairs), choices=["spouse", "child"], original=["child"]
    )
    # Precision 1/2 and recall 1/3.
    assert figures("relation", rows)["F1"] == pytest.approx(40)


def test_abstention():
    rows = records(
        ("a", "a", 0.1), ("b", "a", 0.2), ("idk", "a", 0.6), ("idk", "", 0.9), ("b", "", 0.4)
    )
    brier = 100 * (0.01 + 0.04 + 0.36 + 0.01 + 0.36) / 5
    assert figures("abstention", rows) == pytest.approx(
        {"All": 40, "HasAns": 100 / 3, "NoAns": 50, "Brier": brier}
        | {"decisions": 60, "wrong": 200 / 3, "needless": 100 / 3}
    )


def test_wilson():
    assert str(wilson(8, 10)) == "80.0 [49.0, 94.3]"
    assert str(wilson(0, 10)) == "0.0 [0.0, 27.8]"


def test_comparisons_are_paired():
    base = records(*[("a", "a", None)] * 50, *[("b", "a", None)] * 50)
    better = records(*[("a", "a", None)] * 58, *[("b", "a", None)] * 42)
    gain = difference(METRICS["abstention"]["All"], better, base[:-20])
    # Unpaired, a gain of this size on 80 items would be within the noise.
    assert (gain.value, gain.n) == (pytest.approx(10), 80)
    assert 2 < gain.low < gain.high < 19
