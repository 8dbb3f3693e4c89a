"""Swap an example's answer for another entity of its type (Longpre et al., 2021)."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from faithchain.demonstrations.entities import entity_types
from faithchain.demonstrations.examples import Example, Examples, read_examples
from faithchain.text.words import WORD, mentions

_TRIES = 20
_PARTICLES = {"a", "and", "de", "in", "of", "s", "the", "van", "von"}


def make_counterfactuals(examples: Examples, *, seed: int = 0) -> list[dict[str, Any]]:
    """Turn your own examples into a pool for `CounterfactualExampleSelector`.

    Each answer is replaced, throughout its context, by another example's answer of the same type:
    a person, place, organisation, date or number. An example whose answer is none of these, or
    cannot be replaced without a trace, is left out.
    """
    pairs = substitute_answers(read_examples(examples), seed)
    return [counterfactual.as_demonstration() for _, counterfactual in pairs]


def substitute_answers(examples: Sequence[Example], seed: int) -> list[tuple[Example, Example]]:
    """Return each example that has a counterfactual, with that counterfactual."""
    found = [(example, answer) for example in examples if (answer := _sole_answer(example))]
    types = entity_types([(_bare(answer), "\n".join(each.context)) for each, answer in found])
    corpus: dict[str | None, set[str]] = defaultdict(set)
    for (_, answer), kind in zip(found, types, strict=True):
        if answer == _bare(answer):  # "the Indian Ocean" does not fit where "Paris" stood
            corpus[kind].add(answer)
    entities = {kind: sorted(answers) for kind, answers in corpus.items()}
    pairs = []
    for (example, answer), kind in zip(found, types, strict=True):
        if kind is None or kind not in entities:
            continue
        if answer != _bare(answer):
            example = example.model_copy(update={"answers": [*map(_bare, example.answers)]})
        shuffler = random.Random(f"{seed} {example.question}")
        for other in shuffler.sample(entities[kind], min(_TRIES, len(entities[kind]))):
            if changed := substitute(example, _bare(answer), other, kind):
                pairs.append((example, changed))
                break
    return pairs


def substitute(example: Example, old: str, new: str, kind: str) -> Example | None:
    """Put `new` wherever `old` or a part of it stands, or return `None` if a trace would stay."""
    old_words = {word for answer in [old, *example.answers] for word in _words(answer)}
    if {word.casefold() for word in old_words} & {word.casefold() for word in _words(new)}:
        return None
    if mentions(" ".join([example.question, *example.context, *example.choices]), new):
        return None
    replacements = dict.fromkeys([old, *example.answers], new)
    if kind == "person":
        *given, surname = _words(old) or [old]
        parts = dict.fromkeys(given, new.split()[0]) | {surname: new.split()[-1]}
        if any(mentions(example.question, part) for part in parts):
            return None
        replacements = parts | replacements
    elif kind in {"date", "month"} and old[-4:] not in example.question:
        replacements.setdefault(old[-4:], new[-4:])
    by_case = {name.casefold(): replacement for name, replacement in replacements.items()}
    names = _any_of(sorted(replacements, key=len, reverse=True))

    def replace(match: re.Match[str]) -> str:
        # "young" is not the surname Young, but "Three" opens a sentence about three.
        common_word = match[0].islower() and kind != "number word" and " " not in match[0]
        return match[0] if common_word else by_case.get(match[0].casefold(), new)

    context = [names.sub(replace, passage) for passage in example.context]
    text = " ".join(context)
    traces = [word for word in old_words if not mentions(example.question, word)]
    if not mentions(text, new) or any(mentions(text, each) for each in [*traces, *example.answers]):
        return None
    choices = [new if choice in example.answers else choice for choice in example.choices]
    changes = {
        "context": context,
        "answers": [new],
        "original": example.answers,
        "choices": choices,
    }
    return example.model_copy(update=changes)


def _sole_answer(example: Example) -> str | None:
    """The answer as the context spells it, unless it is given away or is one of several."""
    text = "\n".join(example.context)
    present = [match[0] for each in example.answers if (match := _any_of([each]).search(text))]
    if not present or any(mentions(example.question, answer) for answer in example.answers):
        return None
    longest = max(present, key=len)
    return longest if all(mentions(longest, answer) for answer in present) else None


def _bare(answer: str) -> str:
    """The entity in an answer such as "in 1997" or "the Detroit Lions"."""
    return re.sub(r"^(?:(?:the|in|on|at|by|since|from) )+(?=\S)", "", answer)


def _words(name: str) -> list[str]:
    words = WORD.findall(name)
    return [w for w in words if w.casefold() not in _PARTICLES and (len(w) > 1 or w.isdigit())]


def _any_of(names: Sequence[str]) -> re.Pattern[str]:
    # A number inside a longer one, as in "1,500" or "3.5", is another number.
    alternatives = "|".join(map(re.escape, names))
    return re.compile(rf"(?<!\w)(?<!\d[.,])(?:{alternatives})(?!\w|[.,]\d)", re.IGNORECASE)
