"""Tell whether a model's quote really stands in the text that it was given."""

import re
import unicodedata

from faithchain.text.words import WORD, mentions, terms

_ELLIPSIS = re.compile(r"\.\.\.|…")
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])-\s*(?=[^\W\d])|\u00ad")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def is_quoted(quote: str, text: str) -> bool:
    """Whether `quote` stands in `text` word for word. Case, spacing and punctuation may differ."""
    text = _as_printed(text)
    # A model may put a remark before a colon, or around the quotation marks.
    candidates = [quote, quote.partition(":")[2], *re.findall(r"[\"“](.+)[\"”]", quote)]
    return any(
        terms(candidate)  # any text has "it does"
        and all(
            mentions(text, _as_printed(piece))
            for piece in _ELLIPSIS.split(candidate)
            if WORD.search(piece)
        )
        for candidate in candidates
    )


def _as_printed(text: str) -> str:
    """Undo what a PDF or JSON does to words: ligatures, line-end hyphens and escapes."""
    return _BROKEN_WORD.sub("", unicodedata.normalize("NFKC", _ESCAPED_SPACE.sub(" ", text)))
