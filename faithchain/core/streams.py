"""What the user sees of a model call under `astream_events` or in LangGraph's `messages` stream.

Both listen through callbacks, and would show a model's tokens before they are checked. So model
calls are hidden from them, and a `Relay` gives them the checked text as a model run of its own.
"""

import json
import uuid
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import (
    get_async_callback_manager_for_config,
    get_callback_manager_for_config,
)

from faithchain.core import steps
from faithchain.core.steps import Steps


def hidden(config: RunnableConfig) -> RunnableConfig:
    """The config for a call that tracers see, and the user's stream does not."""
    return _keeping(config, streams=False) if _has_stream(config) else config


def with_callbacks(config: RunnableConfig, handlers: list[BaseCallbackHandler]) -> RunnableConfig:
    """Add callbacks to a run's config. `merge_configs` would bring the hidden ones back."""
    manager = _copy_of_callbacks(config)
    for handler in handlers:
        manager.add_handler(handler)
    return {**config, "callbacks": manager}


class Relay:
    """Shows a growing text in the user's stream, if there is one."""

    def __init__(self, config: RunnableConfig) -> None:
        self.is_watched = _has_stream(config)
        self.message_id = f"faithchain-{uuid.uuid4()}"
        self._config = _keeping(config, streams=True) if self.is_watched else config
        self._run: Any = None
        self._shown = 0

    def show(self, text: str, **fields: Any) -> Steps[None]:
        """Send the part of `text` that has not been sent yet."""
        if not self.is_watched:
            return
        if self._run is None:
            start: Any = {"serialized": {}, "messages": [[]], "name": "faithchain"}
            config = self._config
            (self._run,) = yield from steps.wait(
                lambda: list[Any](
                    get_callback_manager_for_config(config).on_chat_model_start(**start)
                ),
                lambda: get_async_callback_manager_for_config(config).on_chat_model_start(**start),
            )
        piece, self._shown = text[self._shown :], len(text)
        chunk = ChatGenerationChunk(
            message=AIMessageChunk(content=piece, id=self.message_id, **fields)
        )
        yield from self._call("on_llm_new_token", piece, chunk=chunk)

    def close(self, message: AIMessage) -> Steps[None]:
        """Send the rest of the final message, which must have this relay's `message_id`."""
        if not self.is_watched:
            return
        calls = [
            tool_call_chunk(
                name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=n
            )
            for n, call in enumerate(message.tool_calls)
        ]
        yield from self.show(
            message.text,
            tool_call_chunks=calls,
            response_metadata=message.response_metadata,
            usage_metadata=message.usage_metadata,
            chunk_position="last",
        )
        result = LLMResult(generations=[[ChatGeneration(message=message)]])
        yield from self._call("on_llm_end", result)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Steps[Any]:
        # The run is sync or async, as its caller is, and both kinds have the same method names.
        def call() -> Any:
            return getattr(self._run, name)(*args, **kwargs)

        return steps.wait(call, call)


def _is_stream(handler: BaseCallbackHandler) -> bool:
    return hasattr(handler, "tap_output_iter")  # how LangChain tells them apart too


def _has_stream(config: RunnableConfig) -> bool:
    return any(map(_is_stream, getattr(config.get("callbacks"), "handlers", [])))


def _keeping(config: RunnableConfig, *, streams: bool) -> RunnableConfig:
    manager = _copy_of_callbacks(config)
    for handler in [each for each in manager.handlers if _is_stream(each) != streams]:
        manager.remove_handler(handler)
    return {**config, "callbacks": manager}


def _copy_of_callbacks(config: RunnableConfig) -> BaseCallbackManager:
    manager = config["callbacks"]
    assert isinstance(manager, BaseCallbackManager)  # as it is inside any run
    return manager.copy()
