"""The default refusal, in the language of the question."""

import re

from faithchain.text.words import normalize

REFUSAL = "I don't know"

# Each cue is a script or a question word that English does not share. The first match wins.
_TRANSLATIONS = [
    (re.compile(cue, re.IGNORECASE), refusal)
    for cue, refusal in [
        (r"[\u3040-\u30ff]", "わかりません"),
        (r"[\u4e00-\u9fff]", "我不知道"),
        (r"[\uac00-\ud7af]", "모르겠습니다"),
        (r"\b(?:кто|что|когда|где|как|какой|какая|сколько|почему)\b", "Я не знаю"),
        (r"¿|^(?:qué|quién(?:es)?|cuál(?:es)?|cuándo|dónde|cómo|cuánt[oa]s?)\b", "No lo sé"),
        (r"^(?:quel(?:le)?s?|qui|où|quand|combien|pourquoi|qu'est-ce|est-ce)\b", "Je ne sais pas"),
        (r"^(?:wer|wann|wo|wie|warum|welche[mnrs]?|was (?:ist|sind))\b", "Ich weiß es nicht"),
        (r"^(?:quem|onde|quais|qual é|o que|quantos)\b", "Não sei"),
    ]
]
_ENGLISH = re.compile(r"^(?:wh\w+|how|is|are|does|do|did|can)\s", re.IGNORECASE)

# How a model opens a refusal of its own, normalised.
_OPENINGS = tuple(
    normalize(f"{apology} {opening}") + " "
    for apology in ("", "sorry", "I'm sorry", "I'm sorry but", "unfortunately")
    for opening in (
        *(REFUSAL, "I do not know", "I cannot answer", "I can't answer", "unanswerable"),
        *(translation for _, translation in _TRANSLATIONS),
        *(
            f"{given} {source} {verb}"
            for given in ("", "provided", "given")
            for source in ("text does not", "context does not", "documents do not", "text doesn't")
            for verb in ("say", "mention", "specify", "provide", "contain")
        ),
    )
)
_STARTS = {opening[:end] for opening in _OPENINGS for end in range(len(opening))} | {
    "a",
    "an",
    "th",
    "the",
}
_GOES_ON_TO_ANSWER = re.compile(r"(?<!sorry) (?:but|however|although|though|pero) ")


def refusal_for(question: str, refusal: str) -> str:
    """Translate the default refusal. A user's own wording is kept as it is."""
    if refusal != REFUSAL or _ENGLISH.match(question):
        return refusal
    return next((text for cue, text in _TRANSLATIONS if cue.search(question)), refusal)


def is_refusal(reply: str, refusal: str) -> bool:
    """Whether the whole reply declines. "I don't know when, but Ann won" is a partial answer."""
    words = normalize(reply)
    if words == normalize(refusal):
        return True
    return f"{words} ".startswith(_OPENINGS) and not _GOES_ON_TO_ANSWER.search(words)


def may_become_refusal(start: str, refusal: str) -> bool:
    """Whether a reply that starts so could item out to be a refusal."""
    words = normalize(start[:200])
    # The last word may be unfinished, and may be the article that normalising drops.
    return (
        words in _STARTS
        or words.removesuffix(" th").removesuffix(" t") in _STARTS
        or normalize(refusal).startswith(words)
        or f"{words} ".startswith(_OPENINGS)
    )
