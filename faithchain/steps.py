"""Logic that is written once and runs both sync and async.

The path from question to answer is a generator of `Steps`. It yields a `Wait` wherever it needs
a model or a store, and is sent the result. Whatever else it yields is output for the caller.
`iterate` and `aiterate` are the only code that knows which kind of caller it has.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")

Steps: TypeAlias = Generator[Any, Any, T]


@dataclass(slots=True)
class Wait:
    blocking: Callable[[], Any]
    awaitable: Callable[[], Awaitable[Any]]


def wait(blocking: Callable[[], T], awaitable: Callable[[], Awaitable[T]]) -> Steps[T]:
    """Wait for work that has a sync and an async form."""
    return cast(T, (yield Wait(blocking, awaitable)))


def compute(work: Callable[[], T]) -> Steps[T]:
    """Wait for work that would hold up an event loop."""
    return wait(work, lambda: asyncio.to_thread(work))


def call(target: Any, method: str, *args: Any, **kwargs: Any) -> Steps[Any]:
    """Wait for a LangChain method, whose async twin has an `a` before its name."""
    return wait(
        lambda: getattr(target, method)(*args, **kwargs),
        lambda: getattr(target, f"a{method}")(*args, **kwargs),
    )


def stream(runnable: Any, value: Any, config: Any, each: Callable[[Any], Any]) -> Steps[None]:
    """Stream a Runnable, and put out `each(chunk)` for every chunk."""
    # Both are generators, so the one that is never advanced makes no call.
    chunks, achunks = runnable.stream(value, config), runnable.astream(value, config)
    while True:
        chunk = yield from wait(lambda: next(chunks, None), lambda: anext(achunks, None))
        if chunk is None:
            return
        yield each(chunk)


def transform(steps: Steps[T], each: Callable[[Any], Any]) -> Steps[T]:
    """Run `steps` with `each(output)` in place of every output. `None` drops that output."""
    with closing(steps):
        try:
            item = next(steps)
            while True:
                if not isinstance(item, Wait) and (item := each(item)) is None:
                    item = next(steps)
                    continue
                try:
                    result = yield item
                except Exception as error:
                    item = steps.throw(error)
                else:
                    item = steps.send(result)
        except StopIteration as stop:
            return cast(T, stop.value)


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


def run(steps: Steps[T]) -> T:
    *_, result = iterate(then_result(steps))
    return cast(T, result)


async def arun(steps: Steps[T]) -> T:
    *_, result = [output async for output in aiterate(then_result(steps))]
    return cast(T, result)
