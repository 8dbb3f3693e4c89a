"""Words in any script, for matching a question against text without a model."""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache

# Scripts written without spaces, where one character stands in for a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")

# Punctuation that is part of a word: "3.5" does not mention "5", nor "C#" "C++".
_SIGNS = re.compile(
    r"[,.#+-](?:(?<=\d,)(?=\d{3}\b)|(?<=\d\.)(?=\d)|(?<=[a-z][#+])(?!\w)|(?<=\+\+)|(?<!\S-)(?<=-)(?=\d))"
)
_SIGN_NAMES = {",": "", ".": "point", "#": "sharp", "+": "plus", "-": "minus"}
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_STOP_WORDS = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have he
    her him his how i if in into is it its many may me much my of on or our s shall she should so t
    tell than that the their them there these they this those to was we were what when where which
    who whom whose why will with would you your
    al como cómo con cual cuál cuando cuándo de del donde dónde el en es la las los por que qué
    quien quién se un una y 的 是 了 在 吗 谁 什 么 哪""".split()  # noqa: SIM905
)


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def terms(text: str) -> set[str]:
    """The stems of the words that carry the text's meaning."""
    return set(map(_stem, set(WORD.findall(_folded(text))) - _STOP_WORDS))


def capitalised(word: str) -> str:
    """Start a sentence with "The" or "It". Another word may be a command or a name: "npm"."""
    return word.capitalize() if word in _STOP_WORDS else word


def share_found(wanted: Set[str], found: Set[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 1.0


def normalize(text: str) -> str:
    """Drop case, punctuation and articles."""
    spelled = _SIGNS.sub(lambda match: _SIGN_NAMES[match[0]], _folded(text))
    words = WORD.findall(spelled)
    return " ".join([word for word in words if word not in {"a", "an", "the"}] or words)


def mentions(text: str, phrase: str) -> bool:
    """Whether `phrase` stands in `text` as whole words, once both are normalised."""
    wanted = normalize(phrase)
    return f" {wanted} " in f" {normalize(text)} " if wanted else False


_CHARACTER_KINDS = bytes(
    ord("w" if chr(byte).isalpha() else " " if byte == 32 else "#") if byte < 128 else ord("u")
    for byte in range(256)
)


def estimate_tokens(text: str) -> int:
    """Count tokens on the high side, for a model whose tokenizer is not at hand.

    Digits and signs often take a token each, and other scripts up to a token a byte.
    """
    kinds = text.encode(errors="replace").translate(_CHARACTER_KINDS)
    return int(kinds.count(b"w") / 3.5 + kinds.count(b"#") + kinds.count(b"u") * 0.9) + 1
