"""Every use of a private part of a LangChain client. None of these has a public equivalent.

`tests/models/hosted/test_private.py` fails when one of them moves.
"""

from typing import Any

from langchain_core.runnables import RunnableConfig

from faithchain.core.errors import UsageError


def configured_model(llm: Any, config: RunnableConfig | None) -> Any | None:
    """The model that a config picks, if `llm` is a configurable one from `init_chat_model`."""
    if type(llm).__name__ != "_ConfigurableModel":
        return None
    if "model" not in {**llm._default_config, **llm._model_params(config)}:
        raise UsageError("This configurable model has no default. Give init_chat_model one.")
    return llm._model(config)


def uses_responses_api(client: Any, bound: dict[str, Any]) -> bool:
    """Whether `ChatOpenAI` will call the Responses API, which it also decides by model name."""
    return bool(client._use_responses_api(bound))


def ollama_options(client: Any, bound: dict[str, Any]) -> dict[str, Any]:
    """The options that `ChatOllama` would send. A call's own `options` replace all of them."""
    return dict(client._chat_params([], **bound)["options"])
