"""Errors: the caller's mistakes apart from failures at run time."""

import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from faithchain.core.answer import Answer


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
        return f"{feature} needs the {extra!r} extra. Run: pip install {_packages_of(extra)}"


class ModelReplyError(FaithchainError, RuntimeError):
    """The model's reply cannot be used, so the question was neither answered nor declined."""


class UnwritableError(ModelReplyError):
    """The reply needs a character that the model's vocabulary lacks. Asking again cannot help."""


class AbstainedError(FaithchainError):
    """The documents do not answer the question.

    Raised under `on_abstain="raise"`, and where the app expects a type that cannot hold a refusal.
    """

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self.answer = answer


def describe(error: BaseException, secrets: Sequence[str] = ()) -> str:
    """An error as one line for a log or a terminal, without any key that a provider echoed."""
    text = str(error) if isinstance(error, FaithchainError) else f"{type(error).__name__}: {error}"
    exported = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name)]
    for secret in [*secrets, *exported]:
        if len(secret) >= 8:
            text = text.replace(secret, "***")
    return re.sub(r"\bsk-[\w*-]{6,}|(?<=Bearer )\S+|(?<=://)[^/\s@]+(?=@)", "***", text)


def has_local_extra() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers", "sentence_transformers"))


def require_local_extra(feature: str) -> None:
    """Raise the command to run unless the `local` extra is installed."""
    if not has_local_extra():
        raise MissingExtraError(feature, "local")


def _packages_of(extra: str) -> str:
    """By name, since whoever installed a wheel or a git URL has no clone to install from."""
    from importlib.metadata import distributions

    lines = [line for each in distributions(name="faithchain") for line in each.requires or []]
    needed = [line.split(";")[0] for line in lines if re.search(f"extra == .{extra}.$", line)]
    return " ".join(f'"{each}"' for each in dict.fromkeys(needed or [f".[{extra}]"]))
