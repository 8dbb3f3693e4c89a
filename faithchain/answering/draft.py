"""A reply on its way to becoming an answer: split into sentences, checked, and put together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from faithchain.answering.fields import check_fields, is_json, may_be_json
from faithchain.answering.layout import Checked, Layout
from faithchain.core.answer import Claim
from faithchain.core.errors import ModelReplyError
from faithchain.core.question import Passage
from faithchain.core.steps import Steps
from faithchain.judging.support import SupportCheck, as_claim
from faithchain.models.protocols import Reply, Support
from faithchain.text.reasoning import START, strip_reasoning
from faithchain.text.sentences import Sentence, finished_sentences, split_sentences
from faithchain.text.tables import as_statement

OnUnsupported = Literal["withhold", "record"]


def answer_in(reply: str) -> str:
    if not (answer := strip_reasoning(reply).strip()):
        raise ModelReplyError("The model's answer was empty. Check its limit on output tokens.")
    return answer


class Draft:
    """Takes a reply whole or piece by piece, with the same result.

    Args:
        withholds: Whether a sentence that is surely unsupported is kept out of the text.
        tidy: Applied to each sentence before it is checked.
        parse: The parser that a reply in JSON must still satisfy.
        in_reasoning: Whether the pieces start inside the model's reasoning.

    Attributes:
        text: The sentences that are kept so far. It only grows.
        claims: A `Claim` for each of them.
        is_answer: Whether one of them answers the question, so that `text` may be shown.
    """

    def __init__(
        self,
        check: SupportCheck,
        *,
        withholds: bool,
        tidy: Callable[[str], str] = str,
        parse: Callable[[str], Any] | None = None,
        in_reasoning: bool = False,
    ) -> None:
        self.parsed: Any = None
        self.is_cut = False
        self._check = check
        self._withholds = withholds
        self._tidy = tidy
        self._parse = parse
        self._pieces = START * in_reasoning
        self._tried = 0  # the length of `_pieces` when they were last split
        self._start_over()

    def _start_over(self) -> None:
        self.text = ""
        self.claims: list[Claim] = []
        self._withheld: list[tuple[str, Support]] = []
        self.is_answer = False
        self._declines = False
        self._layout = Layout()
        self._done = ""  # the start of the reply that has been checked
        self._line = 0  # where in it splitting can start again
        self._before = self._columns = ""

    def _follow(self, reply: str) -> None:
        """What was taken for the reply's start may turn out to be reasoning, or be replaced."""
        if reply.startswith(self._done):
            return
        if self.is_answer:
            raise ModelReplyError("The reply was replaced after its start had been streamed.")
        self._start_over()

    @property
    def withheld(self) -> list[Claim]:
        return [as_claim(*each) for each in self._withheld]

    def add_withheld(self, earlier: Draft) -> None:
        """Put what an earlier try lost before this one's, but no claim twice."""
        own = self.withheld
        self._withheld[:0] = [each for each in earlier._withheld if as_claim(*each) not in own]

    @property
    def is_refusal(self) -> bool:
        """Whether it has no answer, since the model declined or its answer was withheld."""
        return not self.is_answer and (self._declines or bool(self._withheld) or not self.text)

    def missed_passages(self) -> list[Passage]:
        """Where the answer should have come from, if the model gave one and it was withheld."""
        if self.is_answer or self._declines:
            return []
        found = {
            (each.document, each.offset): each
            for sentence, support in self._withheld
            for each in self._check.bearing_on(sentence, support)
        }
        return [found[place] for place in sorted(found)]

    def add(self, piece: str) -> Steps[bool]:
        """Take the next piece of the reply. Return whether there is more to show."""
        self._pieces += piece
        # Splitting a long code block again for every token would take quadratic time.
        if (len(self._pieces) - self._tried) * 200 < len(self._pieces) - self._line:
            return False
        self._tried = len(self._pieces)
        reply = strip_reasoning(self._pieces).lstrip()
        self._follow(reply)
        if may_be_json(reply):
            return False
        shown = self.text if self.is_answer else ""
        yield from self._take(reply, finished_sentences(reply[self._line :]))
        return self.is_answer and self.text != shown

    def close(self, reply: Reply) -> Steps[None]:
        """Take the whole reply."""
        text = answer_in(reply.text)
        self._follow(text)
        self.is_cut = reply.is_cut
        if reply.parse or is_json(text):
            fields = yield from check_fields(
                text, reply.parse or self._parse, self._check, self._is_withheld, self._tidy
            )
            self.text, self.claims = fields.text, fields.claims
            for sentence, support, is_kept in fields.checked:
                self._note(sentence, support, is_kept=is_kept)
            self.parsed = reply.parse(self.text) if reply.parse else None
            return
        sentences = [*split_sentences(text[self._line :])]
        yield from self._take(text, sentences[:-1] if reply.is_cut else sentences)
        if reply.is_cut and (not self._done or may_be_json(text)):
            raise ModelReplyError(
                "The model reached its limit on output tokens before it finished a sentence. "
                "Raise the limit."
            )
        if reply.is_cut:
            self._layout.drop(Checked("", Support("no fact")))
        self._layout.close()
        self.text, self.claims = self._layout.text, self._layout.claims

    def close_with_choice(self, choice: str) -> Steps[None]:
        """The judge has already let it through, so it is cited or marked, and never withheld."""
        (support,) = yield from self._check.score("", [choice])
        self.text, self.claims, self.is_answer = choice, [as_claim(choice, support, 0)], True

    def add_note(self, note: str) -> None:
        """End a prose answer with words of our own."""
        if not is_json(self.text):
            self.claims = [*self.claims, as_claim(note, Support("no fact"), len(self.text) + 2)]
            self.text += f"\n\n{note}"

    def _take(self, reply: str, sentences: Sequence[Sentence]) -> Steps[None]:
        """Check the sentences that are new. Their offsets count from `_line`."""
        line, new, statements = self._line, [], []
        for each in sentences:
            done, end = len(self._done), line + each.end
            if end <= done:
                continue
            start = max(line + each.start, end - len(reply[done:end].lstrip()))
            marker = each.marker if start - len(each.marker) >= done else ""
            text = reply[start:end] if each.form == "code" else self._tidy(reply[start:end])
            space = reply[done : start - len(marker)]
            new.append(Checked(text, Support("no fact"), each.form, space, marker))
            statements.append(self._statement(new[-1]))
            self._done = reply[:end]
            if "\n" in space:
                self._line = start - len(marker)
        supports = yield from self._check.score(self._before, statements)
        for sentence, statement, support in zip(new, statements, supports, strict=True):
            is_kept = bool(sentence.text) and not self._is_withheld(support)
            (self._layout.keep if is_kept else self._layout.drop)(
                replace(sentence, support=support)
            )
            # A lead-in is no answer, though it restates the question: its list may yet be withheld.
            support = replace(support, answers=False) if sentence.is_lead_in else support
            self._note(sentence.text, support, is_kept=is_kept)
            self._before = statement or self._before
        self.text, self.claims = self._layout.text, self._layout.claims

    def _statement(self, sentence: Checked) -> str:
        """What a sentence says. A table's header says nothing until a row follows it."""
        if sentence.form == "table_header":
            self._columns = sentence.text.partition("\n")[0]
            return ""
        return (
            as_statement(self._columns, sentence.text) if sentence.form == "row" else sentence.text
        )

    def _is_withheld(self, support: Support) -> bool:
        return self._withholds and support.is_unsupported and support.is_sure

    def _note(self, sentence: str, support: Support, *, is_kept: bool) -> None:
        if sentence and not is_kept:
            self._withheld.append((sentence, support))
        self._declines |= support.verdict == "declines"
        self.is_answer |= support.answers or (support.is_unsupported and not self._withholds)
