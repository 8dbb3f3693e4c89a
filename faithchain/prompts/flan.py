"""The wording for Flan-T5, which reads the paper's "Q: ... A:" as a quiz and replies "(iv)".

The verdict and the answer have the same prompt, so one encoder pass serves both.
"""

import re

from faithchain.prompts.scene import Scene, Task, Turn, as_text, punctuate

UNANSWERABLE = "unanswerable"

_INSTRUCTION = "Read this and answer the question."
_TENS = ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"]
_ONES = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]


def render(scene: Scene, task: Task = "answer", *, lettered: bool = False) -> str:
    blocks = [scene.system] if scene.system else []
    instruction = scene.instruction or _INSTRUCTION
    blocks.append(f'{instruction} If the question is unanswerable, say "{UNANSWERABLE}".')
    for turn in scene.demonstrations:
        answer = UNANSWERABLE if turn.answer == scene.refusal else as_text(turn.answer)
        blocks.append(f"{_block(scene, turn, [], task)}\n{answer}")
    return "\n\n".join([*blocks, _block(scene, scene.turn, scene.background(), task)])


def _block(scene: Scene, turn: Turn, background: list[str], task: Task) -> str:
    question = punctuate(_in_the_contexts_numerals(turn))
    if turn.options and task != "verdict":
        question += "\nOptions:" + "".join(f"\n- {as_text(option)}" for option in turn.options)
    return "\n\n".join([as_text(turn.context), *background, question])


def _in_the_contexts_numerals(turn: Turn) -> str:
    """Write "World War 2" as "World War II" if the context does.

    Flan-T5 cannot read Roman numerals, and takes the question to be about something else.
    """

    def respell(match: re.Match[str]) -> str:
        tens, ones = divmod(int(match[2]), 10)
        numeral = _TENS[tens] + _ONES[ones]
        is_used = re.search(rf"\b(?i:{match[1]}) {numeral}\b", turn.context)
        return f"{match[1]} {numeral}" if is_used and match[0] not in turn.context else match[0]

    return re.sub(r"\b([A-Za-z]+) ([1-9][0-9]?)\b(?![.,][0-9])", respell, turn.question)
