"""The type of an answer: dates and numbers by rule, names by a NER model."""

import json
import re
from collections.abc import Sequence

from faithchain.core.files import cache_directory, digest, write_atomically

NER_MODEL = "dslim/bert-base-NER"

_MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December)"
)
_YEAR = r"(?:1\d|20)\d\d"
_NUMBER_WORDS = r"two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty"
_RULES = {
    "year": _YEAR,
    "date": rf"(?:{_MONTH} \d\d?,?|\d\d? {_MONTH},?) {_YEAR}",
    "month": rf"{_MONTH},? {_YEAR}",
    "day": rf"{_MONTH} \d\d?|\d\d? {_MONTH}",
    "number": r"\d+(?:,\d{3})*(?:\.\d+)?",
    "number word": f"(?i:{_NUMBER_WORDS})",
}
_SURROUNDINGS = 40  # characters on each side, which is enough to tell a person from a place


def entity_types(mentions: Sequence[tuple[str, str]]) -> list[str | None]:
    """Type each (answer, context) pair, in which the answer occurs. `None`: not an entity."""
    types = [
        next((name for name, rule in _RULES.items() if re.fullmatch(rule, answer)), None)
        for answer, _ in mentions
    ]
    names = [
        index
        for index, (answer, _) in enumerate(mentions)
        if types[index] is None and answer[0].isupper() and len(answer.split()) <= 6
    ]
    for index, kind in zip(names, _recognise([mentions[each] for each in names]), strict=True):
        types[index] = kind
    return types


def _recognise(mentions: list[tuple[str, str]]) -> list[str | None]:
    if not mentions:
        return []
    spans = []
    for answer, context in mentions:
        start = context.index(answer)
        left = max(start - _SURROUNDINGS, 0)
        text = context[left : start + len(answer) + _SURROUNDINGS]
        spans.append((text, start - left, start - left + len(answer)))
    cached = cache_directory() / "entities" / f"{digest(NER_MODEL, spans)}.json"
    if not cached.exists():
        from faithchain.models.local.ner import tag_spans

        write_atomically(cached, json.dumps(tag_spans(NER_MODEL, spans)))
    types: list[str | None] = json.loads(cached.read_text(encoding="utf-8"))
    return types
