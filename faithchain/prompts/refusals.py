"""The default refusal, in the language of the question."""

import re

from faithchain.words import normalize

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
_SPONTANEOUS = ("i don t know ", "i do not know ", "unanswerable ")


def refusal_for(question: str, refusal: str) -> str:
    """Translate the default refusal. A user's own wording is kept as it is."""
    if refusal != REFUSAL or _ENGLISH.match(question):
        return refusal
    return next((text for cue, text in _TRANSLATIONS if cue.search(question)), refusal)


def is_refusal(reply: str, refusal: str) -> bool:
    words = normalize(reply)
    return words == normalize(refusal) or f"{words} ".startswith(_SPONTANEOUS)
