"""The wording for chat models. The request comes last, so all calls share a cacheable prefix."""

from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from faithchain.prompts.input import (
    Item,
    Prompt,
    PromptInput,
    Request,
    as_text,
    background,
    prompt_text,
    shortened,
)
from faithchain.prompts.paper import READING_INSTRUCTION

HOW_TO_ANSWER = (
    "If they disagree, give each version. If they answer only in part, say what is missing. "
    "If they show that the question assumes something false, correct it. If the question could "
    "mean several things in them, ask which."
)
# With no instruction, a small model takes "Goodbye" for a request, and refuses it.
_IN_KIND = (
    "The user is greeting you, thanking you or saying goodbye. Reply in kind, in a few words, in "
    "the same language."
)

# The last is the one that declines.
VERDICTS = ("Yes", "Chat", "No")
_VERDICT = (
    "Does the text above contain the answer to this question? Do not use what you remember.\n"
    "Yes: it answers all or part of it, corrects what the question assumes, or shows what came of "
    "the action that the user asked for.\n"
    "No: it does not.\n"
    "Chat: the user asks for no information, but only greets, thanks or makes small talk.\n"
    "Reply Yes, No or Chat."
)
# The same verdicts at the head of an answer, where "Yes" and "No" could be the answer itself.
OPENINGS = ("Found", "Chat", "Missing")
_OPENING = (
    "Start with Found: and then answer. If the documents answer none of this, say only Missing. "
    "If I only greet or thank you, start with Chat: instead."
)


def render(
    inputs: PromptInput, request: Request = "answer", *, lettered: bool = False
) -> list[BaseMessage]:
    if inputs.is_social and request == "answer":
        return conversation(replace(inputs, system=inputs.system or _IN_KIND))
    messages: list[BaseMessage] = []
    if system := _system(inputs):
        messages.append(SystemMessage(system))
    for item in inputs.demonstrations if request != "verdict" else ():
        asked = _message(inputs, item, [], request, lettered)
        messages += [asked, AIMessage(item.reply(lettered=lettered))]
    return [*messages, _message(inputs, inputs.item, background(inputs.history), request, lettered)]


def with_verdict_first(prompt: Prompt) -> list[BaseMessage] | None:
    """Ask for an answer that opens with its verdict. `None` after an assistant turn."""
    *earlier, last = [HumanMessage(prompt)] if isinstance(prompt, str) else prompt
    if isinstance(last, SystemMessage):
        return [*earlier, last, HumanMessage(_OPENING)]
    return [*earlier, extended(last, _OPENING)] if isinstance(last, HumanMessage) else None


def second_openings(prompt: Prompt) -> list[str]:
    """Where a small model goes on to write the other replies too, unless an answer might say so."""
    text = prompt_text(prompt).removesuffix(_OPENING).casefold()
    return [] if "chat" in text else ["\nChat:", "\nFound:"]


def extended[M: BaseMessage](message: M, text: str) -> M:
    """A message with one more paragraph."""
    content = (
        f"{message.content}\n\n{text}"
        if isinstance(message.content, str)
        else [*message.content, {"type": "text", "text": text}]
    )
    return message.model_copy(update={"content": content})


def conversation(inputs: PromptInput) -> list[BaseMessage]:
    """The turns as they were said, with no context and no framing."""
    messages: list[BaseMessage] = [SystemMessage(inputs.system)] if inputs.system else []
    for each in inputs.history:
        if each.reply:  # some models insist that the speakers alternate
            asked, said = (as_text(shortened(text)) for text in (each.question, each.reply))
            messages += [HumanMessage(asked), AIMessage(said)]
    return [*messages, HumanMessage(as_text(inputs.item.question))]


def _system(inputs: PromptInput) -> str:
    parts = []
    if inputs.has_instruction:
        source = f"what {inputs.narrator} said" if inputs.has_narrator else "the text"
        parts.append(
            inputs.instruction
            or f"{READING_INSTRUCTION.capitalize()} Go only by {source}, even where you remember "
            f"otherwise. Read all the passages. {HOW_TO_ANSWER} Answer concisely and in the "
            "language of the question."
        )
    return "\n\n".join([*parts, inputs.system] if inputs.system else parts)


def _message(
    inputs: PromptInput, item: Item, earlier: list[str], request: Request, lettered: bool
) -> HumanMessage:
    is_open = request == "answer" and not item.options
    question = f"Question: {inputs.asked(item) if is_open else as_text(item.question)}"
    closing = _closing(inputs, item, request, lettered)
    return HumanMessage(
        "\n\n".join([inputs.framed(item), *earlier, question, *filter(None, [closing])])
    )


def _closing(inputs: PromptInput, item: Item, request: Request, lettered: bool) -> str:
    if request == "verdict":
        return _VERDICT
    source = " based on the text above" * (inputs.has_narrator or inputs.style == "attributed")
    if item.options:
        source = f" in {inputs.narrator}'s opinion" if inputs.has_narrator else source
        limit = "" if lettered else "\nReply with one choice only."
        return f"Answer{source}.\n{item.menu(lettered=lettered)}{limit}"
    if request == "answer" and inputs.asks_narrator:
        return ""  # the question names the source
    closing = f"Answer the question{source}."
    if request == "answer or refuse":
        closing += f" If the text does not say, reply only: {as_text(inputs.refusal)}"
    return closing
