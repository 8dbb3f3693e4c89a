"""The outcome of a run on a user's own questions, in a few plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from faithchain.evaluation.log import Record, Settings
from faithchain.evaluation.metrics import difference, is_right, is_wrong

LEAST_FOR_A_VERDICT = 10  # a bootstrap over fewer items is far too sure of itself


def in_plain_words(
    settings: Settings, by_model: Mapping[str, Mapping[str, Sequence[Record]]]
) -> Iterator[str]:
    for model, rows in by_model.items():
        if len(by_model) > 1:
            yield f"With {model}:"
        (first, base), *others = rows.items()
        if not others and base:
            yield f"Of {len(base):,} questions, {first} {_tally(base)}."
        for name, records in others:
            yield from _compared(first, base, name, records)
    everything = [each for rows in by_model.values() for row in rows.values() for each in row]
    if reused := sum(each.is_reused for each in everything):
        yield (
            f"{reused:,} replies come from earlier runs. If the documents behind an app have "
            "changed since, delete the logs."
        )
    grader = "The embedded judge" if settings.grader == "local" else settings.grader
    also = " It is also faithchain's judge in this run, so it may favour that row."
    yield f"{grader} graded the replies.{also * (settings.grader in settings.judges)}"


def _compared(
    first: str, base: Sequence[Record], name: str, records: Sequence[Record]
) -> Iterator[str]:
    by_index = {each.index: each for each in base}
    if not (after := [each for each in records if each.index in by_index]):
        yield f"{first} and {name} finished no question in common."
        return
    before = [by_index[each.index] for each in after]
    yield f"Of {len(after):,} questions, {first} {_tally(before)}, and {name} {_tally(after)}."
    pairs = [*zip(before, after, strict=True)]
    if is_labelled := after[0].item.is_labelled:
        changes = [is_right(new) - is_right(old) for old, new in pairs if new.item.answers]
        yield f"{name} lost {changes.count(-1):,} right answers, and gained {changes.count(1):,}."
    yield f"A question took {_cost(before)} with {first}, and {_cost(after)} with {name}."
    faults = "wrong answers" if is_labelled else "unsupported answers"
    change = difference(lambda each: (is_wrong(each), 1), after, before)
    assert change
    if all(is_wrong(old) == is_wrong(new) for old, new in pairs):
        yield f"They tie on {faults}."
    elif change.low <= 0 <= change.high or change.n < LEAST_FOR_A_VERDICT:
        yield f"The sample is too small to tell which gives fewer {faults}. Add questions."
    else:
        low, high = sorted([abs(change.low), abs(change.high)])
        yield (
            f"The sample is large enough to tell: {name} gives {low:.0f} to {high:.0f} "
            f"{'fewer' if change.value < 0 else 'more'} {faults} in 100 questions."
        )


def _tally(records: Sequence[Record]) -> str:
    wrong, declined = sum(map(is_wrong, records)), sum(each.abstained for each in records)
    if records[0].item.is_labelled:
        return f"answered {wrong:,} wrongly and declined {declined:,}"
    if all(each.grade and each.grade.claims is None for each in records):
        return f"declined {declined:,} and showed no passages to check its answers against"
    return f"answered {wrong:,} with an unsupported sentence and declined {declined:,}"


def _cost(records: Sequence[Record]) -> str:
    tokens = fmean(each.input_tokens + each.output_tokens for each in records)
    seconds = f"{fmean(each.seconds for each in records):.1f} s"
    return f"{seconds} and {tokens:,.0f} tokens" if tokens else seconds
