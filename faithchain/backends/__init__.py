"""One backend for each way of scoring, and the choice among them."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.backends import providers
from faithchain.backends.base import Backend
from faithchain.backends.logprobs import LogprobBackend
from faithchain.backends.text import TextBackend
from faithchain.errors import UsageError

DEFAULT_MODEL = "google/flan-t5-large"

T = TypeVar("T")
ModelLike: TypeAlias = Runnable[Any, Any] | Backend | str | os.PathLike[str] | None


def names_provider(name: str) -> bool:
    """Whether `name` reads like "openai:gpt-4.1-mini", rather than a Hugging Face id or folder."""
    return bool(re.match(r"[a-z_]{2,}:", name)) and not os.path.isdir(name)


def open_backend(llm: ModelLike, config: RunnableConfig | None = None) -> Backend:
    """Pick the best scoring method that `llm` has."""
    if isinstance(llm, Backend):
        return llm
    if llm is None or isinstance(llm, str | os.PathLike):
        name = DEFAULT_MODEL if llm is None else os.fspath(llm)
        if not names_provider(name):
            from faithchain.local.opening import from_name

            return from_name(name)
        from langchain.chat_models import init_chat_model

        llm = init_provider(init_chat_model, name)
    if not isinstance(llm, Runnable):
        raise UsageError(
            f"'llm' must be a LangChain model or a model's name, not {type(llm).__name__}."
        )
    models = providers.unwrap(llm, config)
    first = models[0]
    if first.is_a("ChatHuggingFace"):
        first = providers.Model(first.client.llm, {})
    if first.is_a("HuggingFacePipeline"):
        from faithchain.local.opening import from_objects

        return from_objects(first.client.pipeline.model, first.client.pipeline.tokenizer)
    if arguments := providers.shared(models, providers.logprob_arguments):
        return LogprobBackend(llm, models, arguments)
    return TextBackend(llm, models)


def init_provider(init: Callable[[str], T], name: str) -> T:
    """Call one of LangChain's `init_*` functions, and report a failure as the caller's mistake."""
    try:
        return init(name)
    except Exception as error:  # each provider has its own class for a missing key or package
        raise UsageError(f"Cannot set up {name!r}: {error}") from error
