"""Time two ways of doing the same work, in turns."""

import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def race[T](
    work: str, ours: Callable[[T], Any], peer: Callable[[T], Any], rounds: Iterable[T]
) -> str:
    """Return a table row. The first round warms both up, and is not counted."""
    _, *times = [(seconds(ours, each), seconds(peer, each)) for each in rounds]
    ratios = [theirs / mine for mine, theirs in times]
    mine, theirs = (median(column) * 1000 for column in zip(*times, strict=True))
    spread = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"| {work} | {mine:,.1f} | {theirs:,.1f} | {spread} | {len(times)} |"
