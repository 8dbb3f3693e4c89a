"""Middleware that has an agent answer from what its tools retrieved, or abstain."""

import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from faithchain import steps
from faithchain.abstention.calibration import Calibration
from faithchain.abstention.policy import OnAbstain, announce, check_policy, handle_abstention
from faithchain.adapters.turns import note_question, read_turn
from faithchain.chain import AbstainingQAChain
from faithchain.errors import FaithchainError, UsageError
from faithchain.prompts.app import instruct
from faithchain.prompts.refusals import REFUSAL, is_refusal
from faithchain.reader import Reader, muted
from faithchain.screen import read_answer
from faithchain.steps import Steps

METADATA_KEY = "faithchain"

logger = logging.getLogger("faithchain")


class FaithfulnessMiddleware(AgentMiddleware[Any, Any]):
    """Decides whether the retrieved text answers the user, before the agent's model replies.

    If it does, the model is told to follow it, and streams as usual. If not, the model may still
    call tools, but a final answer is held back and replaced. The final message has the `Answer`'s
    fields, and `checked`, in `response_metadata["faithchain"]`.

    Args:
        tools: The retrieval tools, or their names. By default every tool counts.
        threshold, calibration, refusal, on_abstain: As for `AbstainingQAChain`.

    Example:
        ```python
        agent = create_agent(llm, [search], middleware=[FaithfulnessMiddleware(tools=[search])])
        ```
    """

    def __init__(
        self,
        *,
        tools: Sequence[BaseTool | str] | None = None,
        threshold: float | None = None,
        calibration: Calibration | str | os.PathLike[str] | None = None,
        refusal: str | None = None,
        on_abstain: OnAbstain = "refuse",
    ) -> None:
        check_policy(on_abstain)
        if isinstance(tools, str):
            raise UsageError(f"'tools' is a list of tools or names. Write [{tools!r}].")
        self._retrieval_tools = None if tools is None else {_name(tool) for tool in tools}
        self._options: dict[str, Any] = {
            "threshold": threshold,
            "calibration": calibration,
            "refusal": refusal,
        }
        self._on_abstain = on_abstain
        self._last: tuple[BaseChatModel, Reader] | None = None

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return steps.run(self._guard(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await steps.arun(self._guard(request, handler))

    def _guard(self, request: ModelRequest[Any], handler: Any) -> Steps[ModelResponse[Any]]:
        config = ensure_config()
        if request.response_format is not None:
            return (yield from _call(handler, request, config))
        turn = read_turn(request.messages, self._retrieval_tools)
        if turn is None:
            self._check_tool_names(request)
            response = yield from _call(handler, request, config)
            if message := _final_message(response):
                message.response_metadata[METADATA_KEY] = {"checked": False}
            else:
                note_question(request.messages, response.result[-1])
            return response

        reader = self._reader(request.model)
        decision = yield from reader.decide(reader.template.read(turn.values), config)
        system = instruct(request.system_message)
        # A server may have cut a conversation that outgrew its window, so the chain writes then.
        too_long = reader.backend.room_beside([system, *request.messages]) < 0
        declines = decision.declines and self._on_abstain != "record"
        held = declines or (too_long and decision.narrowed)
        request = request.override(system_message=system)
        if held and isinstance(request.model, BaseChatModel):
            request = request.override(
                model=request.model.model_copy(update={"disable_streaming": True})
            )
        response = yield from _call(handler, request, muted(config) if held else config)
        if (message := _final_message(response)) is None:
            note_question(request.messages, response.result[-1])
            return response
        if decision.declines and turn.failure is not None:
            raise FaithchainError(
                f"The retrieval tool failed, so there is no answer: {turn.failure}"
            )

        draft = None
        if not held:
            reader.backend.check_reply([system, *request.messages], [message], streamed=False)
            draft = None if is_refusal(read_answer(message.text), REFUSAL) else str(message.text)
        elif not declines:
            draft = yield from reader.write(decision, muted(config), None)
        answer = reader.conclude(decision, None if decision.declines else draft)
        if answer.abstained:
            answer = yield from handle_abstention(
                self._on_abstain,
                answer,
                decision.question,
                muted(config),
                steps.compute(lambda: draft),
            )
        yield from announce(answer, config)
        if answer.text != message.text:
            message = AIMessage(
                answer.text, name=message.name, usage_metadata=message.usage_metadata, id=message.id
            )
        message.response_metadata[METADATA_KEY] = {"checked": True, **answer.model_dump()}
        return ModelResponse([*response.result[:-1], message])

    def _reader(self, model: BaseChatModel) -> Reader:
        # Other middleware may pick another model for each call.
        last = self._last
        if last is None or last[0] is not model:
            self._last = last = model, AbstainingQAChain(model, **self._options).reader
        return last[1]

    def _check_tool_names(self, request: ModelRequest[Any]) -> None:
        """A misspelt name would leave every answer unchecked."""
        offered = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
        if offered and self._retrieval_tools and not offered & self._retrieval_tools:
            logger.warning(
                "None of the retrieval tools %s is among the agent's tools %s.",
                sorted(self._retrieval_tools),
                sorted(offered),
            )


def _call(
    handler: Any, request: ModelRequest[Any], config: RunnableConfig
) -> Steps[ModelResponse[Any]]:
    """Call the rest of the middleware and the model, which find `config` in the context."""

    def blocking() -> Any:
        with _ambient(config):
            return handler(request)

    async def awaitable() -> Any:
        with _ambient(config):
            return await handler(request)

    return steps.wait(blocking, awaitable)


@contextmanager
def _ambient(config: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _final_message(response: ModelResponse[Any]) -> AIMessage | None:
    message = response.result[-1]
    if isinstance(message, AIMessage) and not (message.tool_calls or message.invalid_tool_calls):
        return message
    return None


def _name(tool: Any) -> str:
    return tool if isinstance(tool, str) else str(getattr(tool, "name", None) or tool.__name__)
