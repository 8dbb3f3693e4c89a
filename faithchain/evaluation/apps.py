"""A user's own app as a row of the results."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.load import Serializable
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from pydantic import SecretStr

from faithchain.answering.abstention import text_of
from faithchain.answering.draft import answer_in
from faithchain.answering.pipeline import Pipeline
from faithchain.core.errors import UsageError
from faithchain.core.files import digest
from faithchain.core.streams import with_callbacks
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.log import Outcome
from faithchain.evaluation.methods import Method

type App = Runnable[Any, Any] | Callable[..., Any]

_PARAMETERS = {"question", "chat_history", "context"}
_DEPTH = 40
_OPEN_TYPES = (Runnable, Serializable, partial)


def as_method(name: str, app: App) -> Method:
    if not isinstance(app, Runnable) and not callable(app):
        raise UsageError(f"The app {name!r} must be a Runnable or a function. Got {app!r:.60}.")
    runnable = app if isinstance(app, Runnable) else RunnableLambda(_by_name(app))
    fingerprint = digest([*map(_trace, _parts_of(app, {}, _DEPTH))])

    def answer(item: Example, config: RunnableConfig) -> Outcome:
        seen = _Retrieved()
        output = runnable.invoke(_as_input(item), with_callbacks(config, [seen]))
        if isinstance(output, Mapping) and isinstance(output.get("context"), list):
            seen.texts = [str(getattr(each, "page_content", each)) for each in output["context"]]
        return Outcome(text=answer_in(text_of(output)), retrieved=seen.texts)

    return Method(name, lambda item: [name, fingerprint, item.as_input()], answer)


def _as_input(item: Example) -> dict[str, Any]:
    """The question under each name that chains and agents look for."""
    history = convert_to_messages(item.history)
    values = {
        "input": item.question,
        "question": item.question,
        "chat_history": history,
        "messages": [*history, HumanMessage(item.question)],
    }
    given = {"context": [*map(Document, item.context)], "choices": item.choices}
    return values | {name: value for name, value in given.items() if value}


def _by_name(function: Callable[..., Any]) -> Callable[[dict[str, Any]], Any]:
    """A function gets `question`, `chat_history` and `context` by name, or else the whole dict."""
    names = _PARAMETERS & inspect.signature(function).parameters.keys()

    def call(values: dict[str, Any]) -> Any:
        by_name = {name: values.get(name, []) for name in names}
        result = function(**by_name) if "question" in names else function(values)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    return call


class _Retrieved(BaseCallbackHandler):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def on_retriever_end(self, documents: Any, **kwargs: Any) -> None:
        self.texts = [*dict.fromkeys([*self.texts, *(each.page_content for each in documents)])]


def secrets_in(apps: Mapping[str, App]) -> list[str]:
    parts = _parts_of(apps, {}, _DEPTH)
    return [each.get_secret_value() for each in parts if isinstance(each, SecretStr)]


def judges_in(apps: Mapping[str, App] | None) -> set[str]:
    parts = _parts_of(apps, {}, _DEPTH)
    return {each.judge.model.name for each in parts if isinstance(each, Pipeline)}


def _trace(part: Any) -> str:
    """An object such as a vector store or a key counts only by its type."""
    return repr(part) if isinstance(part, str | bytes | int | float) else type(part).__name__


def _parts_of(value: Any, seen: dict[int, Any], depth: int) -> Iterator[Any]:
    """Yield an app's code, prompts and settings. By them, an edited app is run afresh."""
    yield value
    if id(value) in seen or not depth:
        return
    parts: list[Any] = []
    if isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        cells = [each.cell_contents for each in value.__closure__ or ()]
        is_own = "site-packages" not in value.__code__.co_filename
        parts = [value.__code__, *cells, *[value.__defaults__, *used] * is_own]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, Mapping):
        parts = [each for pair in value.items() for each in pair]
    elif isinstance(value, list | tuple):
        parts = [*value]
    elif inspect.ismethod(value):
        parts = [value.__func__, getattr(value.__self__, "__dict__", None)]
    elif isinstance(value, _OPEN_TYPES) or type(value).__name__ == "PregelNode":  # LangGraph's
        parts = [getattr(value, name, None) for name in ("__dict__", "func", "args", "keywords")]
    elif callable(value) and not isinstance(value, type):
        parts = [type(value).__call__, getattr(value, "__dict__", None)]
    seen[id(value)] = value
    for each in parts:
        yield from _parts_of(each, seen, depth - 1)


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
