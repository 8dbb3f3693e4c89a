"""Each model is loaded once in a process, on first use, whoever asks for it."""

import threading
from functools import lru_cache
from typing import Any

from faithchain.models.local.weights import load_model, load_tokenizer

_loading = threading.Lock()
_answers_once = threading.Event()


def expect_one_question() -> None:
    """Have models load quickly from now on, at the price of slower writing."""
    _answers_once.set()


def shared_model(auto_class: Any, name: str) -> tuple[Any, Any]:
    """Return the model and its tokenizer."""
    with _loading:
        return _load(auto_class, name)


@lru_cache(maxsize=4)
def _load(auto_class: Any, name: str) -> tuple[Any, Any]:
    return load_model(auto_class, name, pack=not _answers_once.is_set()), load_tokenizer(name)
