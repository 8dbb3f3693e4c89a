"""Put a reply back together from the sentences that are kept, so that it still reads well."""

import re
from dataclasses import dataclass, replace

from faithchain.core.answer import Claim
from faithchain.judging.support import as_claim
from faithchain.models.protocols import Support
from faithchain.text.sentences import Form

_NUMBERED = re.compile(r"(?P<indent>\s*)(?P<number>\d+)(?P<rest>.*)")


@dataclass(frozen=True, slots=True)
class Checked:
    """A sentence with its verdict. In the reply, `space` and then `marker` stood before it."""

    text: str
    support: Support
    form: Form = "prose"
    space: str = ""
    marker: str = ""

    @property
    def is_lead_in(self) -> bool:
        return self.form in {"heading", "table_header"} or self.text.rstrip("*_").endswith(
            (":", "：")
        )

    def introduces(self, other: Checked) -> bool:
        if self.form == "heading":
            return other.form != "heading"
        return (
            other.form == "row"
            if self.form == "table_header"
            else other.form not in {"prose", "heading"}
        )


class Layout:
    """A text that only grows. Lists are renumbered, and a lead-in goes when its list has gone."""

    def __init__(self) -> None:
        self.text = ""
        self.claims: list[Claim] = []
        self._lead_ins: list[Checked] = []
        self._gap: Checked | None = None  # what the sentences just dropped leave to the next
        self._is_changed = False
        self._numbers: dict[str, int] = {}

    def keep(self, sentence: Checked) -> None:
        self._note_list(sentence)
        if gap := self._gap:
            sentence = _after(gap, sentence)
            while self._lead_ins and not self._lead_ins[-1].introduces(sentence):
                sentence = _after(self._lead_ins.pop(), sentence)
        self._gap = None
        self._lead_ins.append(sentence)
        if not sentence.is_lead_in:
            self._write_out()

    def drop(self, sentence: Checked) -> None:
        self._note_list(sentence)
        self._gap = _after(self._gap, sentence) if self._gap else sentence
        self._is_changed = True

    def close(self) -> None:
        if not self._gap:
            self._write_out()

    def _write_out(self) -> None:
        for each in self._lead_ins:
            self.text += (each.space if self.text or not self._is_changed else "") + self._marker(
                each
            )
            self.claims.append(as_claim(each.text, each.support, len(self.text)))
            self.text += each.text
        self._lead_ins.clear()

    def _note_list(self, sentence: Checked) -> None:
        item = _NUMBERED.match(sentence.marker)
        if item and (item["number"] == "1" or item["indent"] not in self._numbers):
            self._numbers[item["indent"]] = int(item["number"])

    def _marker(self, sentence: Checked) -> str:
        if not (item := _NUMBERED.match(sentence.marker)):
            return sentence.marker
        number = self._numbers[item["indent"]]
        self._numbers[item["indent"]] += 1
        return f"{item['indent']}{number}{item['rest']}" if self._is_changed else sentence.marker


def _after(gone: Checked, sentence: Checked) -> Checked:
    """A sentence takes over the line that the one before it opened, or its paragraph break."""
    if "\n" not in sentence.space:
        return replace(sentence, space=gone.space, marker=gone.marker)
    return replace(sentence, space=max(sentence.space, gone.space, key=lambda s: s.count("\n")))
