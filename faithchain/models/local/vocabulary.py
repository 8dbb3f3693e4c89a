"""Living with a vocabulary that has gaps: Flan-T5 has no `{`, `<`, `ñ` or non-Latin script."""

import re
from functools import lru_cache
from typing import Any

from faithchain.core.errors import UnwritableError


def is_readable(tokenizer: Any, text: str) -> bool:
    """Whether the model sees two thirds of the letters as more than unknown tokens."""
    if text.isascii():
        return True
    letters = [character for character in text if character.isalpha()]
    unknown = _unknown_characters(tokenizer, text)
    return sum(letter in unknown for letter in letters) <= len(letters) / 3


def restore_characters(tokenizer: Any, tokens: list[int], source: str) -> str:
    """Decode a reply, taking from `source` the characters that the model cannot write."""
    reply: str = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    has_gap = tokenizer.unk_token_id in tokens
    if reply in source and not has_gap:
        return reply
    if reply and (unknown := re.escape(_unknown_characters(tokenizer, source))):
        body = rf"[\s{unknown}]*".join(map(re.escape, "".join(reply.split())))
        if match := re.search(rf"(?<!\w)[{unknown}]*{body}[{unknown}]*(?!\w)", source):
            return match[0]
    if has_gap:
        raise UnwritableError(
            f"This model cannot write all of its answer: {tokenizer.decode(tokens)!r}. "
            "Pass a model that knows the document's script."
        )
    return reply


def _unknown_characters(tokenizer: Any, text: str) -> str:
    characters = sorted(each for each in set(text) if not each.isspace())
    return "".join(each for each in characters if _is_unknown(tokenizer, each))


@lru_cache(maxsize=2**14)
def _is_unknown(tokenizer: Any, character: str) -> bool:
    return tokenizer.unk_token_id in tokenizer.encode(character)
