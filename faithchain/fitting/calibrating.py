"""Fit a calibration: run the pipeline over examples, and learn from its signals."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from faithchain.answering.pipeline import Pipeline
from faithchain.core import steps
from faithchain.core.errors import UnwritableError, UsageError
from faithchain.core.progress import map_concurrently
from faithchain.demonstrations.examples import Example, Examples, bundled, is_correct, read_examples
from faithchain.fitting.bound import CONFIDENCE, answers_needed, pick_threshold
from faithchain.fitting.synthetic import Documents, answer_anyway, write_examples
from faithchain.judging.answerability import with_verdict
from faithchain.judging.calibration import (
    Calibration,
    ErrorBound,
    Logistic,
    QuestionKind,
    Signals,
    Target,
    Trade,
)
from faithchain.judging.decision import Decision

_LEAST_OF_EACH = 5
_OWN_SIGNAL = {"free_form": "verdict", "choices": "option"}
_FOLDS = 5
_SHOWN_THRESHOLDS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Observation:
    """One example, read and answered whatever the pipeline would have decided.

    `wrong` is `None` if the model gave no answer even so.
    """

    kind: QuestionKind
    answerable: bool
    signals: Signals
    p_idk: float
    declined: bool
    narrowed: bool
    wrong: bool | None


def calibrate(
    pipeline: Pipeline,
    examples: Examples | None,
    documents: Documents | None,
    max_error: float | None,
) -> Calibration:
    if pipeline.judge.model.method == "text":
        raise UsageError(
            f"{pipeline.judge.model.name} gives no probabilities, so none can be calibrated."
        )
    if examples is not None and documents is not None:
        raise UsageError("Calibrate on labelled examples or on documents, not on both.")
    if max_error is not None and examples is None:
        raise UsageError("A bound on errors needs your own labelled examples. Pass some.")
    if examples is not None:
        source, items = "labelled examples", read_examples(examples)
    elif documents is not None:
        source, items = "model-written questions", write_examples(pipeline, documents)
    else:
        source, items = "the bundled set", bundled("calibration.jsonl")
    if not all(item.is_labelled for item in items):
        raise UsageError("Calibrating takes an 'answer' column, empty where there is no answer.")
    # An empty context is declined without a score.
    items = [item for item in items if "".join(item.context).strip()]
    _check_both_classes(items)
    if max_error is not None:
        return _fit_with_bound(pipeline, items, source, max_error)
    seen = observe_all(pipeline, items)
    return _unless_no_better(fit(pipeline, seen, source), pipeline.judge.calibration, seen)


def with_calibration(
    pipeline: Pipeline, calibration: Calibration | None, threshold: float | None = None
) -> Pipeline:
    judge = replace(pipeline.judge, calibration=calibration, threshold=threshold)
    return replace(pipeline, judge=judge)


def observe(pipeline: Pipeline, example: Example) -> Observation:
    question = pipeline.surround(pipeline.template.parse_input(example.as_input()))
    decision = steps.run(replace(pipeline, on_abstain="record").decide(question, {}))
    if (p_idk := decision.p_idk) is None:
        raise UsageError(
            f"{pipeline.judge.model.name} gives no probability for {example.question!r:.60}, so "
            "none can be calibrated. Use a judge that does."
        )
    if "verdict" not in decision.signals:
        scores = steps.run(pipeline.judge.model.score_answerability(decision.inputs, {}))
        decision = with_verdict(decision, scores)
    return Observation(
        kind=decision.kind,
        answerable=bool(example.answers),
        signals=decision.signals,
        p_idk=p_idk,
        declined=decision.declines,
        narrowed=decision.narrowed,
        wrong=_is_wrong(pipeline, decision, example) if example.answers else True,
    )


def _is_wrong(pipeline: Pipeline, decision: Decision, example: Example) -> bool | None:
    try:
        text = answer_anyway(pipeline, decision)
    except UnwritableError:  # the chain raises this too, and so gives no answer
        return None
    return None if text is None else not is_correct(example, text)


def observe_all(pipeline: Pipeline, examples: Sequence[Example]) -> list[Observation]:
    return map_concurrently(
        lambda example: observe(pipeline, example),
        examples,
        "Calibrating",
        pipeline.writer.concurrency,
    )


def fit(pipeline: Pipeline, seen: Sequence[Observation], source: str) -> Calibration:
    """Fit each kind of question that was seen. The trade is reported on held-out folds."""
    current = pipeline.judge.calibration
    return Calibration(
        fitted_for=Target.of(pipeline.judge.model, pipeline.template),
        source=source,
        models=(current.models if current else {}) | fit_models(seen),
        trade=_trade(seen, cross_validate(seen), 0.5),
    )


def _unless_no_better(
    fitted: Calibration, current: Calibration | None, seen: Sequence[Observation]
) -> Calibration:
    """A calibration in use gives way only to one that a sign test shows to decide better."""
    pairs = zip(seen, cross_validate(seen), strict=True)
    # Where the two decide differently, the one that lets a right answer through, or stops a wrong
    # one, has won.
    wins = [
        (score > 0.5) == each.wrong
        for each, score in pairs
        if each.wrong is not None and (score > 0.5) != each.declined
    ]
    won, lost = wins.count(True), wins.count(False)
    chance = sum(math.comb(len(wins), count) for count in range(won, len(wins) + 1)) / 2 ** len(
        wins
    )
    tally = f"on held-out examples, the new fit decided {won} better and {lost} worse"
    if chance <= 1 - CONFIDENCE if current else won >= lost:
        return fitted.model_copy(update={"outcome": f"Took the new calibration: {tally}."})
    unchanged = {
        kind: Logistic(weights={_OWN_SIGNAL[kind]: 1}, intercept=0, examples=model.examples)
        for kind, model in fitted.models.items()
    }
    kept = current or fitted.model_copy(update={"models": unchanged})
    what = "the calibration that was in use" if current else "the judge's own probabilities"
    outcome = f"Kept {what}: {tally}, which does not show it to be better."
    return kept.model_copy(update={"trade": fitted.trade, "is_new": False, "outcome": outcome})


def fit_models(seen: Sequence[Observation]) -> dict[QuestionKind, Logistic]:
    kinds = sorted({each.kind for each in seen})
    return {kind: _fit_logistic([each for each in seen if each.kind == kind]) for kind in kinds}


def cross_validate(seen: Sequence[Observation]) -> list[float]:
    """Score each observation with models that were fitted without it."""
    order = sorted(range(len(seen)), key=lambda index: (seen[index].kind, seen[index].answerable))
    scores = [0.0] * len(seen)
    for fold in range(_FOLDS):
        held_out = set(order[fold::_FOLDS])
        models = fit_models([each for index, each in enumerate(seen) if index not in held_out])
        for index in held_out:
            scores[index] = models[seen[index].kind].probability(seen[index].signals)
    return scores


def _fit_logistic(seen: Sequence[Observation]) -> Logistic:
    names = sorted(seen[0].signals)
    table = np.array([[each.signals[name] for name in names] for each in seen])
    mean, spread = table.mean(axis=0), table.std(axis=0) + 1e-3
    scaled, labels = (table - mean) / spread, [not each.answerable for each in seen]
    model = LogisticRegression().fit(scaled, labels)
    # Every signal is a doubt. A negative weight is a quirk of these examples.
    while model.coef_.min() < -1e-9:
        scaled[:, model.coef_.argmin()] = 0
        model.fit(scaled, labels)
    weights = model.coef_[0] / spread
    return Logistic(
        weights=dict(zip(names, weights.round(5).tolist(), strict=True)),
        intercept=round(float(model.intercept_[0] - weights @ mean), 5),
        examples=len(seen),
    )


def _fit_with_bound(
    pipeline: Pipeline, examples: list[Example], source: str, max_error: float
) -> Calibration:
    """Fit on a third of the examples, and test thresholds on the rest."""
    if not 0 < max_error < 1:
        raise UsageError(f"'max_error' is a share between 0 and 1, such as 0.05. Got {max_error}.")
    answerable = sum(bool(example.answers) for example in examples) / len(examples)
    if len(examples) < (needed := math.ceil(answers_needed(max_error) / answerable * 1.5)):
        raise UsageError(
            f"To bound errors at {max_error:.1%} takes at least {needed} examples like these, even "
            f"if no answer is wrong. There are {len(examples)}: add more, or raise 'max_error'."
        )
    examples = random.Random(0).sample(examples, len(examples))
    for_fit, for_test = examples[: len(examples) // 3], examples[len(examples) // 3 :]
    _check_both_classes(for_fit, share_of_all=3)
    earlier, held_out = observe_all(pipeline, for_fit), observe_all(pipeline, for_test)
    calibration = fit(pipeline, earlier, source)
    fitted = with_calibration(pipeline, calibration, None)
    scores, wrong = [], []
    for example, seen in zip(for_test, held_out, strict=True):
        # Which part of a long context is read depends on the calibration.
        final = observe(fitted, example) if seen.narrowed else seen
        model = calibration.models.get(seen.kind)
        scores.append(model.probability(final.signals) if model else final.p_idk)
        wrong.append(final.wrong)
    given = [(score, bad) for score, bad in zip(scores, wrong, strict=True) if bad is not None]
    threshold = pick_threshold(
        cross_validate(earlier), [score for score, _ in given], [bad for _, bad in given], max_error
    )
    if threshold is None:
        surest = [bad for _, bad in sorted(given)[: answers_needed(max_error)]]
        raise UsageError(
            f"No threshold is shown to keep errors under {max_error:.1%}: of the {len(surest)} "
            f"surest answers, {sum(surest)} were wrong. Raise 'max_error', add examples, or use a "
            "stronger model."
        )
    bound = ErrorBound(max_error=max_error, confidence=CONFIDENCE, examples=len(for_test))
    trade = _trade(held_out, scores, threshold)
    return calibration.model_copy(update={"threshold": threshold, "bound": bound, "trade": trade})


def _trade(seen: Sequence[Observation], scores: Sequence[float], chosen: float) -> list[Trade]:
    def point(threshold: float | None, answers: Sequence[bool]) -> Trade:
        given = [each.wrong for each, answered in zip(seen, answers, strict=True) if answered]
        answered = len(given) - given.count(None)
        return Trade(
            threshold=threshold, asked=len(seen), answered=answered, wrong=given.count(True)
        )

    return [
        point(None, [not each.declined for each in seen]),
        *(point(t, [score <= t for score in scores]) for t in sorted({*_SHOWN_THRESHOLDS, chosen})),
    ]


def _check_both_classes(examples: Sequence[Example], share_of_all: int = 1) -> None:
    for with_choices in {bool(example.choices) for example in examples} or {False}:
        labels = [bool(each.answers) for each in examples if bool(each.choices) == with_choices]
        if min(labels.count(True), labels.count(False)) < _LEAST_OF_EACH:
            raise UsageError(
                f"Calibrating takes about {_LEAST_OF_EACH * share_of_all} or more answerable "
                f"{'multiple-choice' if with_choices else 'free-form'} examples and as many "
                f"unanswerable ones, with an empty answer. The fit got {labels.count(True)} and "
                f"{labels.count(False)}."
            )
