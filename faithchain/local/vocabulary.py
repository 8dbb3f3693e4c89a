"""Living with a vocabulary that has gaps: Flan-T5 has no `{`, `<`, `ñ` or non-Latin script."""

import re
from typing import Any

from faithchain.errors import ModelReplyError, UsageError


def check_readable(tokenizer: Any, model: str, question: str) -> None:
    """Refuse a question that the model would see mostly as unknown tokens."""
    if question.isascii():
        return
    letters = [character for character in question if character.isalpha()]
    unknown = _unknown_characters(tokenizer, question)
    if sum(letter in unknown for letter in letters) > len(letters) / 3:
        raise UsageError(
            f"{model} cannot read the script of {question!r:.60}. Pass a multilingual model, "
            "such as a hosted one."
        )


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
        raise ModelReplyError(
            f"This model cannot write all of its answer: {tokenizer.decode(tokens)!r}. "
            "Pass a model that knows the document's script."
        )
    return reply


def _unknown_characters(tokenizer: Any, text: str) -> str:
    characters = sorted(character for character in set(text) if not character.isspace())
    encoded = tokenizer(characters, add_special_tokens=False).input_ids
    pairs = zip(characters, encoded, strict=True)
    return "".join(character for character, tokens in pairs if tokenizer.unk_token_id in tokens)
