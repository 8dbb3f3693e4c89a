"""Check the text fields of a reply in JSON, and leave the rest of it as it is."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from faithchain.answering.layout import Checked, Layout
from faithchain.core.answer import Claim
from faithchain.core.steps import Steps
from faithchain.judging.support import SupportCheck
from faithchain.models.protocols import Support
from faithchain.text.sentences import split_sentences

_FENCE = re.compile(r"\A```(?:json)?\s*|\s*```\Z")
_OPENING = re.compile(r'(?:```(?:json)?\s*)?(?:\{|\[\s*(?:[\[{"]|\Z))')
_STRING = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*")(?P<is_key>\s*:)?')


@dataclass
class Fields:
    """The JSON after the check. `checked` has each sentence, its verdict and whether it is kept."""

    text: str
    claims: list[Claim] = field(default_factory=list)
    checked: list[tuple[str, Support, bool]] = field(default_factory=list)


def may_be_json(start: str) -> bool:
    return bool(_OPENING.match(start))


def is_json(reply: str) -> bool:
    return may_be_json(reply) and _parses(_FENCE.sub("", reply), json.loads)


def check_fields(
    reply: str,
    parse: Callable[[str], Any] | None,
    check: SupportCheck,
    is_withheld: Callable[[Support], bool],
    tidy: Callable[[str], str],
) -> Steps[Fields]:
    """A field that the app's type needs as it is, such as an enum, is marked and not emptied."""
    reply = _STRING.sub(lambda match: _tidied(match, tidy), reply)
    values = [*_values(reply)]
    # A value of a few words, such as "red", means little without its field's name.
    statements = [
        f"{name}: {each.text}" if name and not each.text.endswith((".", "!", "?")) else each.text
        for _, name, sentences in values
        for each in sentences
    ]
    supports = iter((yield from check.score("", statements)))
    fields, done = Fields(""), 0
    for match, _, sentences in values:
        found = zip(sentences, islice(supports, len(sentences)), strict=True)
        sentences = [replace(sentence, support=support) for sentence, support in found]
        fields.text, done = fields.text + reply[done : match.start()], match.end()
        kept = [not is_withheld(each.support) for each in sentences]
        layout = _laid_out(sentences, kept)
        literal = match[0] if all(kept) else json.dumps(layout.text, ensure_ascii=False)
        if parse and not all(kept) and not _parses(fields.text + literal + reply[done:], parse):
            kept = [True] * len(kept)
            layout, literal = _laid_out(sentences, kept), match[0]
        fields.claims += [_moved(claim, literal, len(fields.text)) for claim in layout.claims]
        fields.checked += [(s.text, s.support, k) for s, k in zip(sentences, kept, strict=True)]
        fields.text += literal
    fields.text += reply[done:]
    return fields


def _tidied(match: re.Match[str], tidy: Callable[[str], str]) -> str:
    text = json.loads(match["string"])
    if match["is_key"] or (tidied := tidy(text)) == text:
        return match[0]
    return json.dumps(tidied, ensure_ascii=False)


def _values(reply: str) -> Iterator[tuple[re.Match[str], str, list[Checked]]]:
    """Yield each string that is a value, with the name of its field and its sentences."""
    name = ""
    for match in _STRING.finditer(reply):
        text = json.loads(match["string"])
        if match["is_key"]:
            name = text.replace("_", " ")
            continue
        sentences, done = [], 0
        for each in split_sentences(text):
            space, done = text[done : each.start - len(each.marker)], each.end
            sentence = text[each.start : each.end]
            sentences.append(Checked(sentence, Support("no fact"), each.form, space, each.marker))
        yield match, name, sentences


def _laid_out(sentences: list[Checked], kept: list[bool]) -> Layout:
    layout = Layout()
    for sentence, is_kept in zip(sentences, kept, strict=True):
        (layout.keep if is_kept else layout.drop)(sentence)
    layout.close()
    return layout


def _moved(claim: Claim, literal: str, offset: int) -> Claim:
    """Point a claim at its place in the JSON, or at its whole field if it is spelt otherwise."""
    escaped = json.dumps(claim.text, ensure_ascii=False)[1:-1]
    start = literal.find(escaped)
    start, end = (start, start + len(escaped)) if start >= 0 else (1, len(literal) - 1)
    return claim.model_copy(update={"start": offset + start, "end": offset + end})


def _parses(text: str, parse: Callable[[str], Any]) -> bool:
    try:
        parse(text)
    except RecursionError, ValueError:
        return False
    return True
