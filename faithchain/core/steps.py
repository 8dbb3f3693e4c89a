"""Logic that is written once and runs both sync and async.

The path from question to answer is a generator of `Steps`. It yields a `Wait` wherever it needs
a model or a store, and is sent the result. Whatever else it yields is output for the caller.
`iterate` drives it for a sync caller, and `aiterate` for an async one.
"""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

type Steps[T] = Generator[Any, Any, T]


@dataclass(slots=True)
class Wait:
    blocking: Callable[[], Any]
    awaitable: Callable[[], Awaitable[Any]]


def wait[T](blocking: Callable[[], T], awaitable: Callable[[], Awaitable[T]]) -> Steps[T]:
    """Wait for work that has a sync and an async form."""
    return cast(T, (yield Wait(blocking, awaitable)))


def is_async() -> Steps[bool]:
    """Which kind of caller is driving, for the rare code that hands LangChain a callback."""
    return wait(lambda: False, lambda: asyncio.sleep(0, True))


def compute[T](work: Callable[[], T]) -> Steps[T]:
    """Wait for work that would hold up an event loop."""
    return wait(work, lambda: asyncio.to_thread(work))


def call(target: Any, method: str, *args: Any, **kwargs: Any) -> Steps[Any]:
    """Wait for a LangChain method, whose async twin has an `a` before its name."""
    return wait(
        lambda: getattr(target, method)(*args, **kwargs),
        lambda: getattr(target, f"a{method}")(*args, **kwargs),
    )


def under[T](
    config: RunnableConfig, blocking: Callable[[], T], awaitable: Callable[[], Awaitable[T]]
) -> Steps[T]:
    """Wait for work with `config` as the ambient config.

    A bound model adds the ambient callbacks to those it is given, so passing `config` to it is
    not enough to keep a callback out.
    """

    def run_blocking() -> T:
        with _ambient(config):
            return blocking()

    async def run_awaitable() -> T:
        with _ambient(config):
            return await awaitable()

    return wait(run_blocking, run_awaitable)


@contextmanager
def _ambient(config: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def invoke(runnable: Any, value: Any, config: RunnableConfig, **kwargs: Any) -> Steps[Any]:
    return under(
        config,
        lambda: runnable.invoke(value, config, **kwargs),
        lambda: runnable.ainvoke(value, config, **kwargs),
    )


class Stream:
    """A Runnable's stream, read one chunk at a time."""

    def __init__(self, runnable: Any, value: Any, config: RunnableConfig, **kwargs: Any) -> None:
        self._config = config
        # Both are generators, so the one that is never advanced makes no call.
        self._chunks = runnable.stream(value, config, **kwargs)
        self._achunks = runnable.astream(value, config, **kwargs)

    def next(self) -> Steps[Any]:
        """Return the next chunk, or `None` after the last."""
        return under(
            self._config, lambda: next(self._chunks, None), lambda: anext(self._achunks, None)
        )

    def close(self) -> Steps[None]:
        """Stop before the end."""
        yield from wait(self.abandon, self._achunks.aclose)

    def abandon(self) -> None:
        self._chunks.close()
        # Some clients leave their response to the collector, which can deadlock httpx if it runs
        # inside the next request.
        gc.collect()


def iterate(steps: Steps[Any]) -> Iterator[Any]:
    """Yield the outputs of `steps`, blocking on each wait."""
    with closing(steps):
        try:
            item = next(steps)
            while True:
                try:
                    result = item.blocking() if isinstance(item, Wait) else (yield item)
                except Exception as error:
                    item = steps.throw(error)
                else:
                    item = steps.send(result)
        except StopIteration:
            return


async def aiterate(steps: Steps[Any]) -> AsyncIterator[Any]:
    """Yield the outputs of `steps`, awaiting each wait."""
    with closing(steps):
        try:
            item = next(steps)
            while True:
                try:
                    result = await item.awaitable() if isinstance(item, Wait) else (yield item)
                except Exception as error:
                    item = steps.throw(error)
                else:
                    item = steps.send(result)
        except StopIteration:
            return


def then_result(steps: Steps[Any]) -> Steps[None]:
    """Put out the result of `steps` as its last output."""
    yield (yield from steps)


def run[T](steps: Steps[T]) -> T:
    *_, result = iterate(then_result(steps))
    return cast(T, result)


async def arun[T](steps: Steps[T]) -> T:
    *_, result = [output async for output in aiterate(then_result(steps))]
    return cast(T, result)
