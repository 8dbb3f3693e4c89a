"""Each model is loaded once in a process, on first use, whoever asks for it."""

import threading
from functools import lru_cache
from typing import Any

from faithchain.local.weights import load_model, load_tokenizer

_loading = threading.Lock()


def shared_model(auto_class: Any, name: str, *, pack: bool = True) -> tuple[Any, Any]:
    """Return the model and its tokenizer."""
    with _loading:
        return _load(auto_class, name, pack)


@lru_cache(maxsize=4)
def _load(auto_class: Any, name: str, pack: bool) -> tuple[Any, Any]:
    return load_model(auto_class, name, pack=pack), load_tokenizer(name)
