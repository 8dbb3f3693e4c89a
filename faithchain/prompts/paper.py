"""The paper's wording (Zhou et al., 2023), which is also the template's string rendering."""

from faithchain.prompts.input import Item, PromptInput, Request, background, punctuate

# The winners of the paper's instruction search, from its Appendix A.
READING_INSTRUCTION = "read the given information and answer the corresponding question."
RELATION_INSTRUCTION = "identify the relationship between two entities from a list of options."
CHOICE_INSTRUCTION = "answer a question based on the provided input-output pairs."


def render(inputs: PromptInput, request: Request = "answer", *, lettered: bool = False) -> str:
    blocks = [inputs.system] if inputs.system else []
    if inputs.has_instruction:
        default = CHOICE_INSTRUCTION if inputs.item.options else READING_INSTRUCTION
        blocks.append(f"Instruction: {inputs.instruction or default}")
    if request != "verdict":
        for item in inputs.demonstrations:
            blocks.append(f"{_block(inputs, item, lettered)} {item.reply(lettered=lettered)}")
        blocks += [*background(inputs.history), _block(inputs, inputs.item, lettered)]
    else:
        question = f'Does the text answer "{punctuate(inputs.item.question)}", Yes or No?'
        blocks += [*background(inputs.history), f"{inputs.framed(inputs.item)}\nQ: {question}\nA:"]
    return "\n\n".join(blocks)


def question(inputs: PromptInput, item: Item) -> str:
    if inputs.has_narrator:
        return punctuate(item.question, f"in {inputs.narrator}'s opinion")
    return punctuate(item.question, "based on the given text" * (inputs.style == "attributed"))


def _block(inputs: PromptInput, item: Item, lettered: bool) -> str:
    menu = [item.menu(lettered=lettered)] if item.options else []
    # Beside lettered options, "A:" would read as the first of them.
    cue = "Answer:" if lettered and menu else "A:"
    return "\n".join([inputs.framed(item), f"Q: {question(inputs, item)}", *menu, cue])
