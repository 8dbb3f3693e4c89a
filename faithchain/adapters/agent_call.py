"""An agent's own model call as the pipeline's writing step."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableConfig

from faithchain.answering.draft import Draft
from faithchain.core import steps
from faithchain.core.steps import Steps
from faithchain.core.streams import Relay, hidden, with_callbacks
from faithchain.models.protocols import Reply, Server, Writer


class AgentCall:
    """Calls the rest of the middleware and the model, out of sight of the user's stream.

    Other middleware may edit the messages or try another model, so a callback learns what was
    really sent. Given a relay, it also feeds the tokens to the draft, and shows what that releases.
    """

    def __init__(self, start_draft: Callable[[], Draft], relay: Relay | None) -> None:
        self.draft = start_draft()
        self._start_draft = start_draft
        self._relay = relay
        self._prompt: list[BaseMessage] = []
        self._is_superseded = False

    def run(
        self, handler: Any, request: ModelRequest[Any], config: RunnableConfig
    ) -> Steps[ModelResponse[Any]]:
        listeners: list[BaseCallbackHandler] = [_StartListener(self)]
        if self._relay:
            is_async = yield from steps.is_async()
            listeners.append(_AsyncTokenListener(self) if is_async else _SyncTokenListener(self))
        config = with_callbacks(hidden(config), listeners)
        response: ModelResponse[Any] = yield from steps.under(
            config, lambda: handler(request), lambda: handler(request)
        )
        return response

    def read_reply(
        self, writer: Writer, message: AIMessage, config: RunnableConfig
    ) -> Steps[Reply]:
        if isinstance(writer, Server):
            return (yield from writer.read_reply(self._prompt, message, hidden(config)))
        return Reply(message.text)

    def on_start(self, prompt: list[BaseMessage]) -> None:
        self._prompt = prompt
        # Text that was shown cannot be taken back. The draft raises if the new reply lacks it.
        self._is_superseded = self.draft.is_answer
        if not self._is_superseded:
            self.draft = self._start_draft()

    def on_chunk(self, chunk: Any) -> Steps[None]:
        if not self._relay or self._is_superseded or not isinstance(chunk, ChatGenerationChunk):
            return
        if (yield from self.draft.add(chunk.message.text)):
            yield from self._relay.show(self.draft.text)


class _StartListener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, call: AgentCall) -> None:
        self._call = call

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any
    ) -> None:
        self._call.on_start(messages[0])


class _TokenListener(BaseCallbackHandler):
    """A chat model streams inside `invoke` when a callback has these two methods."""

    raise_error = True

    def __init__(self, call: AgentCall) -> None:
        self._call = call

    def tap_output_iter(self, run_id: UUID, output: Iterator[Any]) -> Iterator[Any]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        return output


class _SyncTokenListener(_TokenListener):
    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        steps.run(self._call.on_chunk(chunk))


class _AsyncTokenListener(_TokenListener, AsyncCallbackHandler):
    async def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        await steps.arun(self._call.on_chunk(chunk))
