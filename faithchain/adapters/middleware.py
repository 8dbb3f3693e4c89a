"""Middleware that has an agent answer from what its tools retrieved, or abstain."""

import json
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, get_buffer_string
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool

from faithchain.adapters.agent_call import AgentCall
from faithchain.adapters.agent_turn import AgentTurn, as_said_by, lay_out, note_question, read_turn
from faithchain.adapters.chain import AbstainingQAChain
from faithchain.answering.abstention import OnAbstain, check_policies
from faithchain.answering.draft import OnUnsupported
from faithchain.answering.pipeline import Pipeline
from faithchain.core import steps
from faithchain.core.answer import Answer
from faithchain.core.errors import AbstainedError, FaithchainError, UsageError
from faithchain.core.steps import Steps
from faithchain.core.streams import Relay
from faithchain.judging.calibration import Calibration
from faithchain.models import ModelLike
from faithchain.models.protocols import Reply
from faithchain.models.structured import structured_reply
from faithchain.prompts.app import instruct

METADATA_KEY = "faithchain"

logger = logging.getLogger("faithchain")


class FaithfulnessMiddleware(AgentMiddleware[Any, Any]):
    """Puts an agent's replies through the same pipeline as `AbstainingQAChain`.

    The context is what the agent's tools returned. The model may always call more tools. The final
    message has the `Answer`'s fields, and `checked`, in `response_metadata["faithchain"]`.

    Args:
        tools: The retrieval tools, or their names. By default every tool counts.
        judge, threshold, calibration, refusal, on_abstain, on_unsupported: As for the chain.

    Example:
        ```python
        agent = create_agent(llm, [search], middleware=[FaithfulnessMiddleware(tools=[search])])
        ```
    """

    def __init__(
        self,
        *,
        tools: Sequence[BaseTool | str] | None = None,
        judge: ModelLike = None,
        threshold: float | None = None,
        calibration: Calibration | str | os.PathLike[str] | None = None,
        refusal: str | None = None,
        on_abstain: OnAbstain = "refuse",
        on_unsupported: OnUnsupported = "withhold",
    ) -> None:
        check_policies(on_abstain, on_unsupported)
        if isinstance(tools, str):
            raise UsageError(f"'tools' is a list of tools or names. Write [{tools!r}].")
        self._retrieval_tools = None if tools is None else {_name(tool) for tool in tools}
        self._options: dict[str, Any] = {
            "judge": judge,
            "threshold": threshold,
            "calibration": calibration,
            "refusal": refusal,
            "on_abstain": on_abstain,
            "on_unsupported": on_unsupported,
        }
        self._last: tuple[BaseChatModel, Pipeline] | None = None

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return steps.run(self._respond(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await steps.arun(self._respond(request, handler))

    def _respond(self, request: ModelRequest[Any], handler: Any) -> Steps[ModelResponse[Any]]:
        response: ModelResponse[Any]
        turn = read_turn(request.messages, self._retrieval_tools)
        if turn:
            response = yield from self._answer(turn, request, handler, ensure_config())
        else:
            self._check_tool_names(request)
            response = yield from steps.wait(lambda: handler(request), lambda: handler(request))
            if not _calls_tools(response):
                response.result[0].response_metadata[METADATA_KEY] = {"checked": False}
        if _calls_tools(response):
            note_question(request.messages, response.result[0])
        return response

    def _answer(
        self, turn: AgentTurn, request: ModelRequest[Any], handler: Any, config: RunnableConfig
    ) -> Steps[ModelResponse[Any]]:
        pipeline = self._pipeline(request.model)
        question = replace(
            pipeline.template.parse_input(turn.values),
            surroundings=get_buffer_string(_messages(request)),
            lay_out=lay_out,
        )
        decision = yield from pipeline.decide(question, config)
        inputs = decision.inputs
        # With no answer in hand the model is to search on, and needs no narrator for that.
        narrator = inputs.narrator if inputs.can_hide_narrator and not decision.declines else None
        plain = request if inputs.is_social else self._framed(request, None)
        framed = self._framed(request, narrator) if narrator else plain
        # A server may cut a conversation that outgrew its window, so the pipeline writes then.
        overflows = decision.narrowed and _overflows(framed, pipeline)
        if not overflows:
            # A second try is in the pipeline's wording, and takes the agent's instructions along.
            inputs = replace(inputs, system=request.system_prompt)
            decision = replace(
                decision, passages=question.passages, inputs=inputs, is_partial=False
            )
        relay = Relay(config)
        is_live = relay.is_watched and not (
            decision.declines or overflows or request.response_format
        )
        call = AgentCall(lambda: pipeline.start_draft(decision, config), relay if is_live else None)
        response = yield from call.run(handler, framed, config)
        if narrator and _passes_on(response, narrator):
            response = yield from call.run(handler, plain, config)
        message = response.result[0]
        assert isinstance(message, AIMessage)
        if _calls_tools(response):
            if message.text.strip():
                yield from call.draft.close(Reply(message.text))
            message = _with_text(message, call.draft.text)
        else:
            if decision.declines and turn.failure is not None:
                raise FaithchainError(
                    f"The retrieval tool failed, so there is no answer: {turn.failure}"
                )
            structured = response.structured_response
            if not pipeline.needs_reply(decision):
                reply = None
            elif structured is not None:
                reply = structured_reply(structured)
            elif overflows:
                reply = yield from pipeline.write(decision, config)
            else:
                reply = yield from call.read_reply(pipeline.writer, message, config)
            answer = yield from pipeline.finish(decision, call.draft, reply, config)
            fields = answer.model_dump(exclude={"parsed"})
            message.response_metadata[METADATA_KEY] = {"checked": True, **fields}
            if structured is None:
                message = _with_text(message, answer.text)
            else:
                message, response = _with_structure(message, response, answer)
        if relay.is_watched:
            message.id = relay.message_id
            yield from relay.close(message)
        return replace(response, result=[message, *response.result[1:]])

    def _framed(self, request: ModelRequest[Any], narrator: str | None) -> ModelRequest[Any]:
        """The request as the model gets it. The agent's state is left as it is."""
        messages = request.messages
        if narrator:
            messages = as_said_by(narrator, messages, self._retrieval_tools)
        system = instruct(
            request.system_message, None if messages == request.messages else narrator
        )
        return request.override(system_message=system, messages=messages)

    def _pipeline(self, model: BaseChatModel) -> Pipeline:
        # Other middleware may pick another model for each call.
        last = self._last
        if last is None or last[0] is not model:
            self._last = last = model, AbstainingQAChain(model, **self._options).pipeline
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


def _calls_tools(response: ModelResponse[Any]) -> bool:
    message = response.result[0]
    calls = isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls)
    return bool(calls) and response.structured_response is None


def _passes_on(response: ModelResponse[Any], narrator: str) -> bool:
    """Whether a tool would be given the narrator's name, which is nobody's."""
    message = response.result[0]
    assert isinstance(message, AIMessage)
    return _calls_tools(response) and narrator in str([each["args"] for each in message.tool_calls])


def _messages(request: ModelRequest[Any]) -> list[BaseMessage]:
    return [*filter(None, [request.system_message]), *request.messages]


def _overflows(request: ModelRequest[Any], pipeline: Pipeline) -> bool:
    window = pipeline.writer.window
    return request.response_format is None and window.room_beside(_messages(request)) < 0


def _with_structure(
    message: AIMessage, response: ModelResponse[Any], answer: Answer
) -> tuple[AIMessage, ModelResponse[Any]]:
    """Put the checked object in each place that had the unchecked one."""
    if answer.parsed is None:  # the app's type cannot hold a refusal
        raise AbstainedError(answer)
    unchecked, receipts = str(response.structured_response), response.result[1:]
    if not receipts:
        return _with_text(message, answer.text), replace(
            response, structured_response=answer.parsed
        )
    (receipt,) = receipts
    assert isinstance(receipt, ToolMessage)
    receipt.content = receipt.text.replace(unchecked, str(answer.parsed))
    calls = [
        {**call, "args": json.loads(answer.text)} if call["id"] == receipt.tool_call_id else call
        for call in message.tool_calls
    ]
    message = message.model_copy(update={"content": "", "tool_calls": calls})
    return message, replace(response, structured_response=answer.parsed)


def _with_text(message: AIMessage, text: str) -> AIMessage:
    """Replace a message's text. Its other blocks, such as signed reasoning, stay as they are."""
    if text == message.text:
        return message
    blocks = [] if isinstance(message.content, str) else message.content
    others = [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]
    content = [*others, *[{"type": "text", "text": text}] * bool(text)] if others else text
    return message.model_copy(update={"content": content})


def _name(tool: Any) -> str:
    return tool if isinstance(tool, str) else str(getattr(tool, "name", None) or tool.__name__)
