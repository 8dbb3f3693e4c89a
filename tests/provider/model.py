"""The stand-in's "model". It finds a question answerable when a fact it knows is in the prompt.

As a judge of sentences, it goes by the cues in `VERDICTS`.
"""

import json
import re
from dataclasses import dataclass, field

from tests.provider import wire

FACTS = {"Bosco": "The show was headlined by Bosco, who sang a medley.", "Bergen": "It is Bergen."}
MADE_UP = "It was Lady Gaga, as everyone knows."
VERDICTS = {
    "Gaga|--email": "unsupported, unsaid",
    "Oslo": "unsupported, contradicted",
    "n't know|not say|no specific mention": "no fact, declines",
    "Hello|welcome|:$|[?]$": "no fact, other",
    "It rained": "supported, aside",
}


@dataclass
class Reply:
    """`odds` are those of the first token after any reasoning."""

    text: str
    odds: dict = field(default_factory=dict)
    tool: str | None = None
    ending: str | None = None
    sureness: float = 1
    thought: str = ""
    fault: object = None


def reply(server, request):
    found = conclusion(server, request)
    found.ending, found.sureness, found.thought = server.ending, server.sureness, server.thought
    return found


def conclusion(server, request):
    prompt, last = wire.text_of(request), wire.text_in(wire.messages(request)[-1])
    if "Check each sentence" in last:
        return Reply(json.dumps(verdicts(last)))
    tools = [each["function"]["name"] for each in request.get("tools", []) if "function" in each]
    has_result = any(each.get("role") == "tool" for each in wire.messages(request))
    if tools and not has_result and "?" in last and tools != ["Out"]:
        return Reply("", tool=tools[0])
    fact = next((name for name in FACTS if name in prompt.split("Choices:")[0]), None)
    answer = server.answer or FACTS.get(fact, MADE_UP)
    if "'s opinion?" in last:
        answer = server.second_answer or answer
    is_chat = re.search("^(Question: )?(Hello|Thanks)", last, re.MULTILINE)

    def verdict(yes, no):
        odds = (
            {yes: 0.6, f" {yes.lower()}": 0.3, no: server.doubt} if fact else {no: 0.9, yes: 0.05}
        )
        return {"Chat": 0.9, no: 0.05} if is_chat else odds

    if "Start with Found:" in last:
        word = next(iter(odds := verdict("Found", "Missing")))
        return Reply(word if word == "Missing" else f"{word}: {answer}", odds)
    if "Reply Yes, No or Chat" in last:
        return Reply(next(iter(odds := verdict("Yes", "No"))), odds)
    if "letter only" in last:
        options = re.findall(r"^([A-Z])\. (.*)", last, re.MULTILINE)
        best = next((letter for letter, text in options if text == fact), options[-1][0])
        return Reply(best, {letter: 0.02 for letter, _ in options} | {best: 0.5, f"({best}": 0.3})
    return Reply(answer, tool="Out" if "Out" in tools else None)


def verdicts(prompt):
    sources = dict(re.findall(r"^\[(\d+)\] (.*)", prompt, re.MULTILINE))
    found = {}
    for number, sentence in re.findall(r"^\((\d+)\) (.*)", prompt, re.MULTILINE):
        cued = (verdict for cue, verdict in VERDICTS.items() if re.search(cue, sentence))
        said = {*re.findall(r"\w{3,}", sentence)}
        shared = {key: len(said & {*re.findall(r"\w+", text)}) for key, text in sources.items()}
        cited = [int(max(shared, key=shared.get))] if shared else []
        found[number] = {"sources": cited, "verdict": next(cued, "supported, answers")}
    return found
