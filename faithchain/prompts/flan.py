"""The wording for Flan-T5, which reads the paper's "Q: ... A:" as a quiz and replies "(iv)".

The verdict and the answer have the same prompt, so one encoder pass serves both.
"""

from faithchain.prompts.scene import Scene, Task, Turn, as_text, punctuate

UNANSWERABLE = "unanswerable"

_INSTRUCTION = "Read this and answer the question."


def render(scene: Scene, task: Task = "answer", *, lettered: bool = False) -> str:
    blocks = [scene.system] if scene.system else []
    instruction = scene.instruction or _INSTRUCTION
    blocks.append(f'{instruction} If the question is unanswerable, say "{UNANSWERABLE}".')
    for turn in scene.demonstrations:
        answer = UNANSWERABLE if turn.answer == scene.refusal else as_text(turn.answer)
        blocks.append(f"{_block(scene, turn, [], task)}\n{answer}")
    return "\n\n".join([*blocks, _block(scene, scene.turn, scene.background(), task)])


def _block(scene: Scene, turn: Turn, background: list[str], task: Task) -> str:
    question = punctuate(turn.question)
    if turn.options and task != "verdict":
        question += "\nOptions:" + "".join(f"\n- {as_text(option)}" for option in turn.options)
    return "\n\n".join([as_text(turn.context), *background, question])
