"""Errors: the caller's mistakes apart from failures at run time."""

import os
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from faithchain.answer import Answer


class FaithchainError(Exception):
    """The base of every error that faithchain raises itself."""


class UsageError(FaithchainError, ValueError):
    """An argument, setting or file is wrong. The message says how to fix it."""


class MissingExtraError(UsageError, ImportError):
    """A feature needs packages that are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return (
            f"{feature} needs the {extra!r} extra. In your copy of faithchain, run: "
            f'pip install ".[{extra}]"'
        )


class ModelReplyError(FaithchainError, RuntimeError):
    """The model's reply cannot be used, so the question was neither answered nor declined."""


class AbstainedError(FaithchainError):
    """The documents do not answer the question. Raised only under `on_abstain="raise"`."""

    def __init__(self, answer: "Answer") -> None:
        super().__init__(answer)
        self.answer = answer


def describe(error: BaseException) -> str:
    """An error as one line for a log or a terminal, without any key that a provider echoed."""
    text = str(error) if isinstance(error, FaithchainError) else f"{type(error).__name__}: {error}"
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET", name) and len(value) >= 8:
            text = text.replace(value, "***")
    return re.sub(r"\bsk-[\w*-]{6,}|(?<=Bearer )\S+|(?<=://)[^/\s@]+(?=@)", "***", text)


def require_local_extra(feature: str) -> None:
    """Raise the command to run unless the `local` extra is installed."""
    if not all(find_spec(name) for name in ("torch", "transformers", "sentence_transformers")):
        raise MissingExtraError(feature, "local")
