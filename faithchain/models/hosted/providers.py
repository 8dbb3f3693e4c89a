"""What each provider's client can do. Clients are known by class name, so none is imported."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import SecretStr

from faithchain.models.hosted import private

# Self-hosted servers may cut a long prompt without a word, so they get Ollama's smallest default.
# Hosted APIs refuse one with an error.
_SELF_HOSTED_WINDOW = 4096
_HOSTED_WINDOW = 100_000
_PROBE_TOKENS = 3
_END_KEYS = ("finish_reason", "done_reason", "stop_reason", "stopReason", "status", "reason")
_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9](?!.*chat)|gpt-oss|.*reasoner")


class Provider(NamedTuple):
    """A client inside its wrappers, with the arguments that they bind.

    Attributes:
        is_piped: Whether its replies go on to a parser, as after `with_structured_output`.
    """

    client: Any
    bound: dict[str, Any]
    configurable: bool = False
    is_piped: bool = False

    def is_a(self, *class_names: str) -> bool:
        return any(base.__name__ in class_names for base in type(self.client).__mro__)

    def setting(self, name: str) -> Any:
        return self.bound.get(name, getattr(self.client, name, None))


def unwrap(llm: Any, config: RunnableConfig | None = None, **bound: Any) -> list[Provider]:
    """Find every client that may answer, behind `.bind`, `.with_retry` and `.with_fallbacks`."""
    if isinstance(llm, RunnableWithFallbacks):
        return [provider for each in llm.runnables for provider in unwrap(each, config, **bound)]
    if isinstance(llm, RunnableBindingBase):
        return unwrap(llm.bound, merge_configs(llm.config, config), **{**llm.kwargs, **bound})
    if isinstance(llm, RunnableSequence):
        models = unwrap(llm.first, config)
        if all(model.is_a("BaseChatModel") for model in models):
            return [model._replace(bound={}, is_piped=True) for model in models]
    if isinstance(llm, DynamicRunnable):
        chosen: Any = llm.prepare(config)[0]
    elif (chosen := private.configured_model(llm, config)) is None:
        return [Provider(llm, bound)]
    return [provider._replace(configurable=True) for provider in unwrap(chosen, config, **bound)]


def shared(
    providers: Sequence[Provider], arguments: Callable[[Provider], dict[str, Any]]
) -> dict[str, Any]:
    """The arguments for a call that any of the models may get: none, unless all agree."""
    first, *others = map(arguments, providers)
    return first if all(other == first for other in others) else {}


def name(provider: Provider) -> str:
    found = (
        provider.setting(key) for key in ("model", "model_name", "model_id", "deployment_name")
    )
    return next((each for each in found if isinstance(each, str)), type(provider.client).__name__)


def settings(provider: Provider) -> list[Any]:
    """The client's plain settings. Keys are held as secrets, so they are not among them."""
    plain = (str, int, float, list, dict)
    fields = {
        key: value
        for key, value in vars(provider.client).items()
        if isinstance(value, plain) and not key.startswith("_") and key != "metadata"
    }
    return [
        type(provider.client).__name__,
        fields,
        provider.bound,
        os.environ.get("OPENAI_BASE_URL"),
    ]


def secrets(provider: Provider) -> list[str]:
    held = vars(provider.client).values()
    return [each.get_secret_value() for each in held if isinstance(each, SecretStr)]


def window(provider: Provider) -> int:
    stated = (getattr(provider.client, "profile", None) or {}).get("max_input_tokens")
    if provider.is_a("ChatOllama", "OllamaLLM"):
        size = provider.bound.get("options", {}).get("num_ctx") or provider.client.num_ctx
        return int(min(filter(None, [stated, size]), default=_SELF_HOSTED_WINDOW))
    return int(stated or (_SELF_HOSTED_WINDOW if _is_self_hosted(provider) else _HOSTED_WINDOW))


def logprob_arguments(provider: Provider) -> dict[str, Any]:
    """The arguments that ask for top log-probabilities, or none if the model has none to give."""
    if provider.setting("logprobs") is False or _reasons(provider):
        return {}
    asked: dict[str, Any] = {"logprobs": True, "top_logprobs": 20, "stream": False}
    if provider.is_a("ChatOllama"):
        options = {**_ollama_options(provider), "num_predict": _PROBE_TOKENS, "temperature": 0}
        return {**asked, "options": options, "reasoning": False, "format": None}
    if not provider.is_a("BaseChatOpenAI") or private.uses_responses_api(
        provider.client, provider.bound
    ):
        return {}
    if provider.is_a("AzureChatOpenAI"):
        asked["top_logprobs"] = 5
    if "response_format" in {**provider.client.model_kwargs, **provider.bound}:
        asked["response_format"] = {"type": "text"}
    if _is_self_hosted(provider):
        # LangChain renames `max_tokens` to `max_completion_tokens`, which Ollama ignores.
        asked["extra_body"] = {
            **(provider.setting("extra_body") or {}),
            "max_tokens": _PROBE_TOKENS,
        }
    return {**asked, "max_tokens": _PROBE_TOKENS, "temperature": 0}


def schema_arguments(provider: Provider, schema: dict[str, Any]) -> dict[str, Any]:
    """The arguments that hold a reply to a JSON schema. Small self-hosted models need them."""
    if provider.is_a("ChatOllama"):
        return {"format": schema}
    if not _is_self_hosted(provider):
        return {}
    # As an argument of its own, it would make the client parse the reply, and raise on a cut one.
    wanted = {"type": "json_schema", "json_schema": {"name": "verdicts", "schema": schema}}
    return {"extra_body": {**(provider.setting("extra_body") or {}), "response_format": wanted}}


def greedy_arguments(provider: Provider) -> dict[str, Any]:
    """Turn sampling off, where the model allows it and the user has set no temperature."""
    if provider.setting("temperature") is not None or _reasons(provider):
        return {}
    if provider.is_a("ChatOllama"):
        return {"options": {"temperature": 0, **_ollama_options(provider)}}
    return {"temperature": 0} if provider.is_a("BaseChatOpenAI") else {}


def reports_end(provider: Provider) -> bool:
    """Whether a whole reply always says why it ended, so that silence means a cut stream."""
    return provider.is_a("BaseChatOpenAI", "ChatOllama", "ChatAnthropic")


def end_reasons(replies: Sequence[object]) -> set[str | None]:
    """Why a reply ended. A whole one from a lax server says `None`, and a cut stream nothing."""
    found = [each.response_metadata for each in replies if isinstance(each, BaseMessage)]
    found += [details for each in found if (details := each.get("incomplete_details"))]
    ends = [metadata[key] for metadata in found for key in _END_KEYS if key in metadata]
    return {end.lower() if isinstance(end, str) else None for end in ends}


def tokens_read(message: BaseMessage) -> int:
    return int((getattr(message, "usage_metadata", None) or {}).get("input_tokens", 0))


def was_truncated(prompt: str, tokens: int) -> bool:
    """Whether a server that counted `tokens` in the prompt must have dropped some of it."""
    if tokens < 256:  # no window is smaller: the server does not count
        return False
    # No tokenizer does better than a token for each word, and prose takes about 1.3. Ollama cuts
    # to its window exactly, so a power of two is held to the stricter figure.
    return tokens < len(prompt.split()) * (1.2 if tokens.bit_count() == 1 else 0.9)


def _is_self_hosted(provider: Provider) -> bool:
    if not provider.is_a("BaseChatOpenAI") or provider.is_a("AzureChatOpenAI"):
        return False
    address = provider.client.openai_api_base or os.environ.get("OPENAI_BASE_URL")
    return str(address).startswith("http://") or ":11434" in str(address)


def _reasons(provider: Provider) -> bool:
    if provider.is_a("ChatOllama"):
        return bool(provider.setting("reasoning")) or name(provider).startswith("gpt-oss")
    if effort := provider.setting("reasoning_effort"):
        return bool(effort != "none")
    profile = getattr(provider.client, "profile", None) or {}
    return bool(profile.get("reasoning_output") or _REASONING_MODEL.match(name(provider)))


def _ollama_options(provider: Provider) -> dict[str, Any]:
    return private.ollama_options(provider.client, provider.bound)
