"""The wording for chat models. The request comes last, so all calls share a cacheable prefix."""

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from faithchain.prompts.input import Item, PromptInput, Request, as_text, punctuate
from faithchain.prompts.paper import READING_INSTRUCTION

FOLLOW_THE_DOCUMENTS = (
    "Answer only from the documents given, even where you remember otherwise. "
    "Earlier answers in the conversation are not documents. "
    "If the documents disagree, give each version. "
    "If they answer only in part, say what is missing."
)

_VERDICT = "Does the text above contain the answer to this question? Reply Yes or No."
_QUOTE = (
    "Does the text above contain the answer to this question? Do not use what you remember.\n"
    'If it does not, reply "No" and nothing else.\n'
    'If it does, reply "Yes", then on a new line copy the sentence that answers it, word for word.'
)


def render(
    inputs: PromptInput, request: Request = "answer", *, lettered: bool = False
) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    if system := _system(inputs):
        messages.append(SystemMessage(system))
    if request in {"verdict", "quote"}:
        closing = _VERDICT if request == "verdict" else _QUOTE
    else:
        for item in inputs.demonstrations:
            asked = _message(inputs, item, [], _closing(inputs, item, request, lettered))
            messages += [asked, AIMessage(item.reply(lettered=lettered))]
        closing = _closing(inputs, inputs.item, request, lettered)
    return [*messages, _message(inputs, inputs.item, inputs.background(), closing)]


def _system(inputs: PromptInput) -> str:
    parts = []
    if inputs.has_instruction:
        source = f"what {inputs.narrator} said" if inputs.has_narrator else "the text"
        parts.append(
            inputs.instruction
            or f"{READING_INSTRUCTION.capitalize()} Go only by {source}, even where you remember "
            "otherwise. If passages disagree, give each version. If they answer only in part, "
            "say what is missing. Answer concisely and in the language of the question."
        )
    return "\n\n".join([*parts, inputs.system] if inputs.system else parts)


def _message(inputs: PromptInput, item: Item, background: list[str], closing: str) -> HumanMessage:
    question = f"Question: {punctuate(item.question)}"
    return HumanMessage("\n\n".join([inputs.framed(item), *background, question, closing]))


def _closing(inputs: PromptInput, item: Item, request: Request, lettered: bool) -> str:
    source = " based on the text above" * (inputs.has_narrator or inputs.style == "attributed")
    if item.options:
        source = f" in {inputs.narrator}'s opinion" if inputs.has_narrator else source
        limit = "" if lettered else "\nReply with one choice only."
        return f"Answer{source}.\n{item.menu(lettered=lettered)}{limit}"
    # Asked for the narrator's opinion in free form, small models quote him, or name him.
    closing = f"Answer the question{source}."
    if request == "answer or refuse":
        closing += f" If the text does not say, reply only: {as_text(inputs.refusal)}"
    return closing
