"""The wording for Flan-T5, which reads the paper's "Q: ... A:" as a quiz and replies "(iv)".

The verdict and the answer have the same prompt, so one encoder pass serves both.
"""

from collections.abc import Sequence

from faithchain.prompts.input import Item, PromptInput, Request, as_text, background, punctuate
from faithchain.text.prose import as_prose

UNANSWERABLE = "unanswerable"
_INSTRUCTION = "Read this and answer the question."


def render(inputs: PromptInput, request: Request = "answer") -> str:
    blocks = [inputs.system] if inputs.system else []
    item = inputs.item
    options = () if request == "verdict" else item.options
    instruction = inputs.instruction or _INSTRUCTION
    blocks.append(f'{instruction} If the question is unanswerable, say "{UNANSWERABLE}".')
    for shown in inputs.demonstrations:
        answer = UNANSWERABLE if shown.answer == inputs.refusal else as_text(shown.answer)
        blocks.append(
            f"{_block(shown, [], () if request == 'verdict' else shown.options)}\n{answer}"
        )
    return "\n\n".join([*blocks, _block(item, background(inputs.history), options)])


def _block(item: Item, earlier: list[str], options: Sequence[str]) -> str:
    context = as_text(as_prose(item.context, " ".join([item.question, *item.options])))
    question = punctuate(item.question)
    return "\n\n".join([context, *earlier, f"{question}{_menu(options)}"])


def _menu(options: Sequence[str]) -> str:
    return "\nOptions:" * bool(options) + "".join(f"\n- {as_text(option)}" for option in options)
