"""What each provider's client can do. Clients are known by class name, so none is imported."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.globals import get_llm_cache
from langchain_core.runnables import RunnableConfig, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.retry import RunnableRetry
from pydantic import SecretStr

from faithchain.models.hosted import private

# Self-hosted servers may cut a long prompt without a word, so they get Ollama's smallest default.
# Hosted APIs refuse one with an error.
_SELF_HOSTED_WINDOW = 4096
_HOSTED_WINDOW = 100_000

# What a call would like, under OpenAI's name for it: "logprobs", "top_logprobs", "temperature",
# "max_tokens", "stop", "response_format" (a schema), "stream_options", "think", "cache_control".
type Wishes = Mapping[str, Any]


class Provider(NamedTuple):
    """A client inside its wrappers, with the arguments that they bind.

    Attributes:
        is_piped: Whether its replies go on to a parser, as after `with_structured_output`.
        is_retried: Whether it is inside `.with_retry`.
    """

    client: Any
    bound: dict[str, Any]
    configurable: bool = False
    is_piped: bool = False
    is_retried: bool = False

    def is_a(self, *class_names: str) -> bool:
        return any(base.__name__ in class_names for base in type(self.client).__mro__)

    def setting(self, name: str) -> Any:
        return self.bound.get(name, getattr(self.client, name, None))


def unwrap(llm: Any, config: RunnableConfig | None = None, **bound: Any) -> list[Provider]:
    """Find every client that may answer, behind `.bind`, `.with_retry` and `.with_fallbacks`."""
    if isinstance(llm, RunnableWithFallbacks):
        return [provider for each in llm.runnables for provider in unwrap(each, config, **bound)]
    if isinstance(llm, RunnableBindingBase):
        inner = unwrap(llm.bound, merge_configs(llm.config, config), **{**llm.kwargs, **bound})
        return (
            [each._replace(is_retried=True) for each in inner]
            if isinstance(llm, RunnableRetry)
            else inner
        )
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


def endpoint(provider: Provider) -> tuple[Any, ...]:
    """What tells one served model from another, as far as the parameters that it takes go."""
    keys = "openai_api_base", "azure_endpoint", "deployment_name", "base_url", "reasoning_effort"
    others = "anthropic_api_url", "endpoint_url", "reasoning", "use_responses_api"
    return (
        type(provider.client),
        name(provider),
        os.environ.get("OPENAI_BASE_URL"),
        *(str(provider.setting(key)) for key in (*keys, *others)),
    )


def secrets(provider: Provider) -> list[str]:
    held = vars(provider.client).values()
    return [each.get_secret_value() for each in held if isinstance(each, SecretStr)]


def window(provider: Provider) -> int:
    stated = (getattr(provider.client, "profile", None) or {}).get("max_input_tokens")
    if provider.is_a("ChatOllama", "OllamaLLM"):
        size = provider.bound.get("options", {}).get("num_ctx") or provider.client.num_ctx
        return int(min(filter(None, [stated, size]), default=_SELF_HOSTED_WINDOW))
    return int(stated or (_SELF_HOSTED_WINDOW if is_self_hosted(provider) else _HOSTED_WINDOW))


def may_give_logprobs(provider: Provider) -> bool:
    """Whether the client can pass them on. Only the server can say whether there are any."""
    takes_them = provider.is_a("ChatOllama") or _uses_chat_completions(provider)
    return takes_them and provider.setting("logprobs") is not False


def arguments(provider: Provider, wishes: Wishes) -> dict[str, Any]:
    """The wishes that this client can pass on, in its own terms. The user's settings win."""
    wanted = dict(wishes)
    if provider.setting("temperature") is not None or _is_told_to_think(provider):
        wanted.pop("temperature", None)
    if _is_told_to_think(provider):
        wanted.pop("think", None)
        wanted.pop("max_tokens", None)
    if provider.setting("stop") or not wanted.get("stop") or _is_told_to_think(provider):
        wanted.pop("stop", None)
    if provider.is_a("ChatOllama"):
        return _for_ollama(provider, wanted)
    if _uses_chat_completions(provider):
        return _for_chat_completions(provider, wanted)
    if provider.is_a("BaseChatOpenAI"):
        return _only(wanted, "temperature")
    if provider.is_a("ChatAnthropic", "ChatBedrock", "ChatBedrockConverse"):
        return _only(wanted, "cache_control")  # the other providers cache unasked
    return {}


def writes_freely(provider: Provider) -> bool:
    """Whether a reply may open with any words: no parser, JSON mode or tool is waiting for it."""
    given = {**(getattr(provider.client, "model_kwargs", None) or {}), **provider.bound}
    forms = "response_format", "format", "response_mime_type", "output_config", "tools"
    is_formed = any(given.get(key) or provider.setting(key) for key in forms)
    return provider.is_a("BaseChatModel") and not (provider.is_piped or is_formed)


def may_stream_unasked(provider: Provider) -> bool:
    """A stream passes by LangChain's cache and retries, and a hosted API may not allow one."""
    is_cached = provider.setting("cache") or get_llm_cache()
    return is_self_hosted(provider) and not (is_cached or provider.is_retried)


def is_self_hosted(provider: Provider) -> bool:
    if not provider.is_a("BaseChatOpenAI") or provider.is_a("AzureChatOpenAI"):
        return provider.is_a("ChatOllama")
    address = provider.client.openai_api_base or os.environ.get("OPENAI_BASE_URL")
    return str(address).startswith("http://") or ":11434" in str(address)


def reports_end(provider: Provider) -> bool:
    """Whether a whole reply always says why it ended, so that silence means a cut stream."""
    return provider.is_a(
        "BaseChatOpenAI",
        "ChatAnthropic",
        "ChatBedrock",
        "ChatBedrockConverse",
        "ChatGoogleGenerativeAI",
        "ChatGroq",
        "ChatMistralAI",
        "ChatOllama",
    )


def _for_ollama(provider: Provider, wanted: Wishes) -> dict[str, Any]:
    names = {"think": "reasoning", "response_format": "format"}
    found = {name: wanted[wish] for wish, name in names.items() if wish in wanted}
    names = {"temperature": "temperature", "max_tokens": "num_predict", "stop": "stop"}
    if options := {name: wanted[wish] for wish, name in names.items() if wish in wanted}:
        found["options"] = private.ollama_options(provider.client, provider.bound) | options
    if "max_tokens" in wanted:  # a verdict, which the app's JSON mode is kept off
        found["format"] = None
    return found | _logprobs(wanted)


def _for_chat_completions(provider: Provider, wanted: Wishes) -> dict[str, Any]:
    from openai import NOT_GIVEN

    found = _only(wanted, "temperature") | _logprobs(wanted)
    if provider.setting("logprobs") is False:  # some servers reject even that
        found["logprobs"] = NOT_GIVEN
    if "stream_options" in wanted and provider.setting("stream_usage") is None:
        found["stream_usage"] = True
    if (
        "max_tokens" in wanted
        and "response_format" in provider.client.model_kwargs | provider.bound
    ):
        found["response_format"] = {"type": "text"}
    if not is_self_hosted(provider):  # it follows a format unaided, and a schema spoils its cache
        return found
    # As arguments of their own, LangChain would rename the limit to one that Ollama ignores, and
    # would parse the reply and raise on a cut one.
    body = _only(wanted, "max_tokens") | _only(wanted, "stop")
    if schema := wanted.get("response_format"):
        named = {"name": "verdicts", "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    return found | {"extra_body": (provider.setting("extra_body") or {}) | body} if body else found


def _logprobs(wanted: Wishes) -> dict[str, Any]:
    # Five is the most that Azure and some other models give.
    top = wanted.get("top_logprobs", 5)
    return {"logprobs": True, "top_logprobs": top} if "logprobs" in wanted else {}


def _only(wanted: Wishes, name: str) -> dict[str, Any]:
    return {name: wanted[name]} if name in wanted else {}


def _uses_chat_completions(provider: Provider) -> bool:
    is_openai = provider.is_a("BaseChatOpenAI")
    return is_openai and not private.uses_responses_api(provider.client, provider.bound)


def _is_told_to_think(provider: Provider) -> bool:
    effort = provider.setting("reasoning_effort")
    return bool(provider.setting("reasoning")) or effort not in {None, "none"}
