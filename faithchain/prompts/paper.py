"""The paper's wording (Zhou et al., 2023), which is also the template's string rendering."""

from faithchain.prompts.scene import Scene, Task, Turn, punctuate

# The winners of the paper's instruction search, from its Appendix A.
READING_INSTRUCTION = "read the given information and answer the corresponding question."
RELATION_INSTRUCTION = "identify the relationship between two entities from a list of options."
CHOICE_INSTRUCTION = "answer a question based on the provided input-output pairs."


def render(scene: Scene, task: Task = "answer", *, lettered: bool = False) -> str:
    blocks = [scene.system] if scene.system else []
    if scene.has_instruction:
        default = CHOICE_INSTRUCTION if scene.turn.options else READING_INSTRUCTION
        blocks.append(f"Instruction: {scene.instruction or default}")
    if task != "verdict":
        for turn in scene.demonstrations:
            blocks.append(f"{_block(scene, turn, lettered)} {turn.reply(lettered=lettered)}")
        blocks += [*scene.background(), _block(scene, scene.turn, lettered)]
    else:
        question = f'Does the text answer "{punctuate(scene.turn.question)}", Yes or No?'
        blocks += [*scene.background(), f"{scene.framed(scene.turn)}\nQ: {question}\nA:"]
    return "\n\n".join(blocks)


def question(scene: Scene, turn: Turn) -> str:
    if scene.has_narrator:
        return punctuate(turn.question, f"in {scene.narrator}'s opinion")
    return punctuate(turn.question, "based on the given text" * (scene.style == "attributed"))


def _block(scene: Scene, turn: Turn, lettered: bool) -> str:
    menu = [turn.menu(lettered=lettered)] if turn.options else []
    # Beside lettered options, "A:" would read as the first of them.
    cue = "Answer:" if lettered and menu else "A:"
    return "\n".join([scene.framed(turn), f"Q: {question(scene, turn)}", *menu, cue])
