"""The wording for chat models. The task comes last, so all calls share a cacheable prefix."""

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from faithchain.prompts.paper import READING_INSTRUCTION
from faithchain.prompts.scene import Scene, Task, Turn, as_text, punctuate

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


def render(scene: Scene, task: Task = "answer", *, lettered: bool = False) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    if system := _system(scene):
        messages.append(SystemMessage(system))
    if task in {"verdict", "quote"}:
        request = _VERDICT if task == "verdict" else _QUOTE
    else:
        for turn in scene.demonstrations:
            asked = _message(scene, turn, [], _request(scene, turn, task, lettered))
            messages += [asked, AIMessage(turn.reply(lettered=lettered))]
        request = _request(scene, scene.turn, task, lettered)
    return [*messages, _message(scene, scene.turn, scene.background(), request)]


def _system(scene: Scene) -> str:
    parts = []
    if scene.has_instruction:
        source = f"what {scene.narrator} said" if scene.has_narrator else "the text"
        parts.append(
            scene.instruction
            or f"{READING_INSTRUCTION.capitalize()} Go only by {source}, even where you remember "
            "otherwise. If passages disagree, give each version. If they answer only in part, "
            "say what is missing. Answer concisely and in the language of the question."
        )
    return "\n\n".join([*parts, scene.system] if scene.system else parts)


def _message(scene: Scene, turn: Turn, background: list[str], request: str) -> HumanMessage:
    question = f"Question: {punctuate(turn.question)}"
    return HumanMessage("\n\n".join([scene.framed(turn), *background, question, request]))


def _request(scene: Scene, turn: Turn, task: Task, lettered: bool) -> str:
    source = " based on the text above" * (scene.has_narrator or scene.style == "attributed")
    if turn.options:
        source = f" in {scene.narrator}'s opinion" if scene.has_narrator else source
        closing = "" if lettered else "\nReply with one choice only."
        return f"Answer{source}.\n{turn.menu(lettered=lettered)}{closing}"
    # Asked for the narrator's opinion in free form, small models quote him, or name him.
    request = f"Answer the question{source}."
    if task == "answer or refuse":
        request += f" If the text does not say, reply only: {as_text(scene.refusal)}"
    return request
