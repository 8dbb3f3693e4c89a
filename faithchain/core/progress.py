"""Progress with the time left, on stderr, and only where that is a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    console = Console(stderr=True)
    _, *columns = Progress.get_default_columns()
    with Progress(
        TextColumn("{task.description}", markup=False),
        *columns,
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield from progress.track(items, total=total, description=description)


def map_concurrently[T, R](
    work: Callable[[T], R], items: Sequence[T], description: str, workers: int
) -> list[R]:
    with ThreadPoolExecutor(workers) as pool:
        return list(track(pool.map(work, items), description, len(items)))
