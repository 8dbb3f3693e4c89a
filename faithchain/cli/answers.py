"""Print an answer as it grows, with numbered citations."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from faithchain.cli.output import plain, show

if TYPE_CHECKING:
    from faithchain.core.answer import Answer, Claim, Evidence


def print_answer(states: Iterable[Answer], how_to_list: str) -> Answer:
    """Return the last state. `how_to_list` names the way to see what was withheld."""
    cited: dict[tuple[int, int], Evidence] = {}
    done = 0
    for answer in states:
        for claim in answer.claims:
            if claim.end is not None and claim.end > done:
                text = answer.text[done : claim.end] + _marks(claim, cited)
                print(plain(text), end="", flush=True)
                done = claim.end
    show(answer.text[done:])
    notes = [_source(number, each) for number, each in enumerate(cited.values(), 1)]
    if any(claim.supported is False for claim in answer.claims):
        notes.append("[?] The documents may not support this.")
    if count := len(answer.withheld):
        notes.append(f"Unsupported sentences withheld: {count}. {how_to_list} lists them.")
    if answer.truncated:
        notes.append("The model ran out of tokens, so the answer is incomplete.")
    if notes:
        show("\n".join(["", *notes]))
    return answer


def _marks(claim: Claim, cited: dict[tuple[int, int], Evidence]) -> str:
    places = [(each.document, each.start) for each in claim.evidence]
    cited.update(zip(places, claim.evidence, strict=True))
    marks = "".join(f"[{[*cited].index(place) + 1}]" for place in places)
    marks = marks or "[?]" * (claim.supported is False)
    return marks and ("\n" if claim.text.endswith("```") else " ") + marks


def _source(number: int, evidence: Evidence) -> str:
    source = Path(evidence.metadata["source"])
    place = source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source
    page = f", page {evidence.metadata['page']}" if "page" in evidence.metadata else ""
    return f'[{number}] "{evidence.quote}"\n    {place}{page}'
