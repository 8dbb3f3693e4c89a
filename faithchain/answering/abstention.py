"""What an app has chosen to happen on an abstention, and the event that reports each answer."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.answering.draft import OnUnsupported
from faithchain.core import steps
from faithchain.core.answer import Answer
from faithchain.core.errors import AbstainedError, UsageError
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.core.streams import hidden
from faithchain.models.hosted.providers import unwrap

Mode = Literal["refuse", "raise", "record"]
type OnAbstain = Mode | Runnable[Any, Any]

ANSWER_EVENT = "faithchain_answer"
_ANSWER_KEYS = ("answer", "output", "result")
FALLBACK_LABEL = "(Not from the documents) "


def check_policies(policy: object, on_unsupported: object) -> None:
    if on_unsupported not in get_args(OnUnsupported):
        raise UsageError(
            f"'on_unsupported' must be one of {get_args(OnUnsupported)}. Got {on_unsupported!r}."
        )
    if not isinstance(policy, Runnable) and policy not in get_args(Mode):
        raise UsageError(
            f"'on_abstain' must be a Runnable or one of {get_args(Mode)}. Got {policy!r}. "
            "To change the wording, pass 'refusal'."
        )


def handle_abstention(
    policy: OnAbstain,
    written: Answer,
    refusal: str,
    question: Question,
    config: RunnableConfig,
    *,
    has_answer: bool,
) -> Steps[Answer]:
    """Return what stands in for the answer that was `written`, which "record" lets through."""
    written = written.model_copy(update={"abstained": True, "evidence": []})
    if policy == "record" and has_answer:
        return written.model_copy(update={"fallback": True})
    answer = written.model_copy(update={"text": refusal, "claims": [], "parsed": None})
    if policy == "raise":
        yield from announce(answer, config)
        raise AbstainedError(answer)
    if not isinstance(policy, Runnable):
        return answer
    # Models and tools take the question itself; chains take the app's variables.
    takes_text = unwrap(policy)[0].is_a("BaseLanguageModel", "BaseTool")
    values = {**question.variables, "question": question.text, "input": question.text}
    reply = yield from steps.invoke(policy, question.text if takes_text else values, hidden(config))
    return answer.model_copy(update={"text": FALLBACK_LABEL + text_of(reply), "fallback": True})


def text_of(reply: Any) -> str:
    """Find the answer in what a model, a chain or an agent returned."""
    if isinstance(reply, Mapping):
        # A chain may hand back its input too, so `messages` counts last.
        for key in _ANSWER_KEYS:
            if reply.get(key) is not None:
                return text_of(reply[key])
        if reply.get("messages"):
            if isinstance(last := reply["messages"][-1], HumanMessage):
                raise UsageError(
                    f"There is no answer among the keys {[*reply]}. Return it under one of "
                    f"{[*_ANSWER_KEYS]}, or as the last of `messages`."
                )
            return text_of(last)
    return str(reply.text if isinstance(reply, BaseMessage) else reply)


def announce(answer: Answer, config: RunnableConfig) -> Steps[None]:
    """Send the `Answer` to the callbacks, so that a trace has it whatever the app returns."""
    if getattr(config.get("callbacks"), "handlers", None):
        yield from steps.wait(
            lambda: dispatch_custom_event(ANSWER_EVENT, answer, config=config),
            lambda: adispatch_custom_event(ANSWER_EVENT, answer, config=config),
        )
