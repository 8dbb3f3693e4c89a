"""Opens whatever `llm` or `judge` takes as a model with the best scoring method that it has."""

import os
import re
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core.errors import UsageError
from faithchain.models.hosted import providers
from faithchain.models.hosted.server import ServerModel
from faithchain.models.protocols import JudgeModel, LanguageModel, Server

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"
LOCAL_JUDGE = "local"

type ModelLike = Runnable[Any, Any] | LanguageModel | str | os.PathLike[str] | None


def names_provider(name: str) -> bool:
    """Whether `name` reads like "openai:gpt-4.1-mini", rather than a Hugging Face id or folder."""
    return bool(re.match(r"[a-z_]{2,}:", name)) and not os.path.isdir(name)


def open_model(llm: ModelLike, config: RunnableConfig | None = None) -> LanguageModel:
    """Pick the best scoring method that `llm` has."""
    if llm is None or isinstance(llm, str | os.PathLike):
        name = DEFAULT_MODEL if llm is None else os.fspath(llm)
        if not names_provider(name):
            from faithchain.models.local.loading import from_name

            return from_name(name)
        from langchain.chat_models import init_chat_model

        llm = init_provider(init_chat_model, name)
    if not isinstance(llm, Runnable):
        if hasattr(llm, "score_options"):  # it is open already
            return llm
        raise UsageError(
            f"A model must be a LangChain model or a model's name, not {type(llm).__name__}."
        )
    models = providers.unwrap(llm, config)
    first = models[0]
    if first.is_a("ChatHuggingFace"):
        first = providers.Provider(first.client.llm, {})
    if first.is_a("HuggingFacePipeline"):
        from faithchain.models.local.loading import from_objects

        return from_objects(first.client.pipeline.model, first.client.pipeline.tokenizer)
    return ServerModel(llm, models)


def open_judge(judge: ModelLike, writer: LanguageModel | None = None) -> JudgeModel:
    """Open what `judge` takes. Without one, a server judges for itself."""
    if judge is None and isinstance(writer, Server):
        return writer
    if judge is None or judge == LOCAL_JUDGE:
        from faithchain.models.local.embedded.judge import embedded_judge

        return embedded_judge()
    is_the_writer = writer and writer.method == "exact" and judge == writer.name
    return writer if writer and is_the_writer else open_model(judge)


def init_provider[T](init: Callable[[str], T], name: str) -> T:
    """Call one of LangChain's `init_*` functions, and report a failure as the caller's mistake."""
    try:
        return init(name)
    except Exception as error:  # each provider has its own class for a missing key or package
        raise UsageError(f"Cannot set up {name!r}: {error}") from error
