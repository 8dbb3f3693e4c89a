"""Keep the narrator apart from the people in the text, and out of the answer."""

import re
from collections.abc import Iterable
from itertools import chain, count

_STAND_INS = ("Alice", "Victor", "Nadia", "Oswald")

# The most characters of an attribution that can come before the name.
LEAD_IN = len(", as mentioned by what ")

_SAYS = r"(?:said|says|stated|states|mentioned|mentions|believes|thinks|claims|explains|notes)"
_WORDS = r"['’]s (?:opinion|view|statement|answer|words|text|information)"


def pick_narrator(preferred: str, texts: Iterable[str]) -> str:
    """Return `preferred`, or another name if the texts use that one."""
    everything = "\n".join(texts).casefold()
    names = chain([preferred], _STAND_INS, (f"Speaker{number}" for number in count(1)))
    return next(name for name in names if name.casefold() not in everything)


def remove_narrator(answer: str, narrator: str) -> str:
    """Drop attributions such as "According to Bob,". What is left of him is "the author"."""
    if narrator not in answer:
        return answer
    name = rf"{re.escape(narrator)}(?![a-z])"
    aside = (
        r"\b(?i:according to|based on|as (?:per|stated by|mentioned by)|as|in|per|según) "
        rf"(?:what )?{name}(?:{_WORDS}| {_SAYS}|(?!['’]))"
    )
    clause = rf"{name}(?: {_SAYS}\b|{_WORDS}(?: is\b|:))(?: that\b)?"
    answer = re.sub(rf'^({clause}[,:]? )"([^"]*)"?$', r"\1\2", answer)
    opening = r"(?:^|(?<=[.!?] )|(?<=\n))"
    answer = re.sub(
        rf"{opening}(?:{aside}|{clause})[,:]? *(.?)", lambda match: match[1].upper(), answer
    )
    answer = re.sub(rf",? {aside},?|{clause} ", "", answer)
    return re.sub(name, "the author", re.sub(opening + name, "The author", answer))
