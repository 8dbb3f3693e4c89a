"""Keep the narrator apart from the people in the text, and out of the answer."""

import re
from collections.abc import Callable, Iterable
from itertools import chain, count

from faithchain.prompts.input import PromptInput
from faithchain.text.language import is_latin
from faithchain.text.words import capitalised

_STAND_INS = ("Alice", "Victor", "Nadia", "Oswald")

_SAYS = r"(?:said|says|stated|states|mentioned|mentions|believes|thinks|claims|explains|notes)"
_WORDS = r"['’]s (?:opinion|view|statement|answer|words|text|information)"


def pick_narrator(preferred: str, texts: Iterable[str]) -> str:
    """Return `preferred`, or another name if the texts use that one."""
    everything = "\n".join(texts).casefold()
    names = chain([preferred], _STAND_INS, (f"Speaker{number}" for number in count(1)))
    return next(name for name in names if name.casefold() not in everything)


def narrator_remover(inputs: PromptInput) -> Callable[[str], str]:
    if inputs.is_social or not inputs.has_narrator:
        return str
    text = f"{inputs.item.context}{inputs.item.question}"
    may_be_named = not (text.isascii() or all(map(is_latin, set(text))))
    is_quoting = False

    def remove(sentence: str) -> str:
        """His words may run over several sentences, the last of which closes the quote."""
        nonlocal is_quoting
        rest = remove_narrator(sentence, inputs.narrator, may_be_named=may_be_named)
        if is_quoting and rest.endswith('"') and rest.count('"') % 2:
            is_quoting = False
            return rest[:-1]
        is_quoting |= sentence.count('"') - rest.count('"') == 1
        return rest

    return remove


def remove_narrator(answer: str, narrator: str, *, may_be_named: bool = False) -> str:
    """Drop attributions such as "According to Bob,". What is left of him is "the author".

    A text in another script may have a person of his name. With `may_be_named`, that name stays.
    """
    if narrator not in answer:
        return answer
    name = rf"{re.escape(narrator)}(?![a-z])"
    aside = (
        r"\b(?i:according to|based on|as (?:per|stated by|mentioned by)|as|in|per|según) "
        rf"(?:what )?{name}(?:{_WORDS}| {_SAYS}|(?!['’]))"
    )
    clause = rf"{name}(?: {_SAYS}\b|{_WORDS}(?: is\b|:))(?: that\b)?"
    # The marks that set an attribution off go with it.
    answer = re.sub(rf"\(({aside})\)|(\*\*?)({aside}[,:]?)\2", r"\1\3", answer)
    answer = re.sub(rf'^({clause}[,:]? )"([^"]*)"?$', r"\1\2", answer)
    opening = r"(?:^|(?<=[.!?] )|(?<=\n))"
    answer = re.sub(
        rf"{opening}(?:{aside}|{clause})[,:]? *(\S*)", lambda match: capitalised(match[1]), answer
    )
    answer = re.sub(rf" — {aside}(?: —)?|,? {aside},?|{clause} ", "", answer)
    if may_be_named:
        return answer
    if re.fullmatch(rf"\W*{name}\W*", answer):
        return ""
    return re.sub(name, "the author", re.sub(opening + name, "The author", answer))
