"""The wording for Flan-T5, which reads the paper's "Q: ... A:" as a quiz and replies "(iv)".

The verdict and the answer have the same prompt, so one encoder pass serves both.
"""

from collections.abc import Sequence

from faithchain.prompts.grammar import is_yes_or_no
from faithchain.prompts.input import Item, PromptInput, Request, as_text, punctuate
from faithchain.prompts.respelling import as_prose, in_the_contexts_numerals

_UNANSWERABLE = "unanswerable"
_INSTRUCTION = "Read this and answer the question."
_YES_OR_NO = ["Yes", "No", "It's impossible to say"]
# On dev data, its odds on that option are a tenth of those on "unanswerable" for a like text.
_RELUCTANCE = 10


def render(inputs: PromptInput, request: Request = "answer") -> str:
    blocks = [inputs.system] if inputs.system else []
    item, background = inputs.item, inputs.background()
    options = () if request == "verdict" else item.options
    if not options and is_yes_or_no(item.question):
        # Asked in the usual way, it copies a nearby sentence whether or not that settles it.
        blocks += [inputs.instruction] if inputs.instruction else []
        lead = "Based on the text above, "
        return "\n\n".join([*blocks, _block(item, background, _YES_OR_NO, lead)])
    instruction = inputs.instruction or _INSTRUCTION
    blocks.append(f'{instruction} If the question is unanswerable, say "{_UNANSWERABLE}".')
    for shown in inputs.demonstrations:
        answer = _UNANSWERABLE if shown.answer == inputs.refusal else as_text(shown.answer)
        blocks.append(
            f"{_block(shown, [], () if request == 'verdict' else shown.options)}\n{answer}"
        )
    return "\n\n".join([*blocks, _block(item, background, options)])


def refusal_in(prompt: str) -> str | None:
    """The words with which a prompt lets the model decline."""
    if prompt.endswith(_menu(_YES_OR_NO)):
        return _YES_OR_NO[-1]
    return _UNANSWERABLE if f'"{_UNANSWERABLE}"' in prompt else None


def doubt(refusal: str, probability: float) -> float:
    """Put the probability of either refusal on one scale."""
    weighted = probability * (1 if refusal == _UNANSWERABLE else _RELUCTANCE)
    return weighted / (weighted + 1 - probability)


def _block(item: Item, background: list[str], options: Sequence[str], lead: str = "") -> str:
    context = as_text(as_prose(item.context, " ".join([item.question, *item.options])))
    question = punctuate(in_the_contexts_numerals(item.question, item.context))
    return "\n\n".join([context, *background, f"{lead}{question}{_menu(options)}"])


def _menu(options: Sequence[str]) -> str:
    return "\nOptions:" * bool(options) + "".join(f"\n- {as_text(option)}" for option in options)
