"""Keep slow results on disk, so that a script resumes where it was stopped."""

import pickle
from collections.abc import Callable
from pathlib import Path

from faithchain.core.files import digest

RUNS = Path(__file__).parent / "runs"
RESULTS = Path(__file__).parent / "results"


def cached[T](compute: Callable[[], T], *key: object) -> T:
    """Delete runs/cache when a model, or what it is given, changes."""
    path = RUNS / "cache" / f"{digest(*key)}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(compute()))
        unfinished.replace(path)
    result: T = pickle.loads(path.read_bytes())
    return result
