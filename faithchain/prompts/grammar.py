"""What kind of question this is, as far as its wording shows."""

import re

_ENGLISH = re.compile(r"\b(?:the|wh(?:at|o|en|ere|ich|y)|how|does|did|are|can)\b", re.IGNORECASE)
_OPENS_WITH_A_VERB = re.compile(
    r"(?:^|, )(?:am|is|are|was|were|do|does|did|has|have|can|could|will|would|should|must|may)"
    r"(?:n?['’]t)? (?!\d)",
    re.IGNORECASE,
)
_ASKS_FOR_MORE = re.compile(
    r"\b(?:what|which|whom?|whose|how|or)\b|^(?:when|where|why)\b[^,]*$|\b(?:when|where|why)\W*$"
    r"|\b(?:know|say|says|tell \w+) (?:when|where|why)\b"
    # A polite request
    r"|\b(?:could|would|will) you\b|\b(?:can|could|may) (?:i|we) (?:ask|get|have|know|see) the\b"
    r"|\byou (?:please|know|tell|give|list|name|explain|describe|summari[sz]e|show|say|find|provide"
    r"|remind|compare|share|send|state|quote|outline|identify|clarify|check|look|help|point|let)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|cannot|never|except|false|incorrect|untrue)\b|n['’]t\b", re.I)


def is_english(question: str) -> bool:
    return bool(_ENGLISH.search(question))


def asks_for_the_exception(question: str) -> bool:
    """Whether the answer may be the one choice that the text does not name."""
    return bool(_NEGATION.search(question)) and not is_yes_or_no(question)


def is_yes_or_no(question: str) -> bool:
    last_sentence = re.split(r"[.?!] +", question.strip())[-1]
    return bool(_OPENS_WITH_A_VERB.search(last_sentence)) and not _ASKS_FOR_MORE.search(question)
