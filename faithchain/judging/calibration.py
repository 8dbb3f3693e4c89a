"""A calibration: logistic models from the signals to P(the context does not answer)."""

import logging
import math
import os
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import UsageError
from faithchain.core.files import digest, read_text, write_atomically
from faithchain.core.question import Question
from faithchain.models import LOCAL_JUDGE
from faithchain.models.protocols import Model
from faithchain.prompts.input import prompt_text
from faithchain.prompts.template import OpinionPromptTemplate

QuestionKind = Literal["free_form", "choices"]
# The judge's log-odds that the context does not answer: from its "verdict", and for a question
# with choices from the refusal as an "option".
type Signals = Mapping[str, float]

logger = logging.getLogger("faithchain")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Logistic(_Frozen):
    weights: dict[str, FiniteFloat]
    intercept: FiniteFloat
    examples: int

    @property
    def needs(self) -> set[str]:
        return {name for name, weight in self.weights.items() if weight}

    def probability(self, signals: Signals) -> float:
        if unknown := self.needs - signals.keys():
            raise UsageError(f"The calibration needs {sorted(unknown)}. Calibrate again.")
        score = self.intercept + math.fsum(
            signals[name] * self.weights[name] for name in self.needs
        )
        return 0.5 + math.tanh(score / 2) / 2


class ErrorBound(_Frozen):
    """With probability `confidence`, at most `max_error` of the answers given are wrong.

    It holds for questions drawn like the `examples` that the threshold was tested on.
    """

    max_error: float
    confidence: float
    examples: int


class Trade(_Frozen):
    """How many held-out questions were answered, and how many wrongly. No threshold: before."""

    threshold: float | None
    asked: int
    answered: int
    wrong: int


class Target(_Frozen):
    """What a calibration is valid for."""

    model: str
    method: ScoringMethod
    prompt: str

    @classmethod
    def of(cls, model: Model, template: OpinionPromptTemplate) -> Self:
        """`prompt` is a hash of the scoring prompts as this model gets them."""
        samples = [
            template.build_input(Question("Why?", [], choices), "Because.")
            for choices in ([], ["So."])
        ]
        prompts = [model.render(samples[0], "verdict"), model.render(samples[1])]
        return cls(model=model.name, method=model.method, prompt=digest(*map(prompt_text, prompts)))


class Calibration(_Frozen):
    """A fitted mapping to `p_idk`, and the threshold to use with it. It is stored as JSON.

    Attributes:
        is_new: Whether the fit was taken. If not, the judge decides as it did before.
        outcome: Why, in a sentence.
    """

    version: Literal[1, 2] = 2
    fitted_for: Target
    source: str
    models: dict[QuestionKind, Logistic]
    threshold: float = Field(default=0.5, ge=0, le=1)
    bound: ErrorBound | None = None
    trade: list[Trade] = []
    is_new: bool = True
    outcome: str = ""

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.model_validate_json(read_text(Path(path)))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "file"
            fix = "Upgrade faithchain." if place == "version" else "Run `faithchain calibrate`."
            raise UsageError(
                f"{path} is not a calibration that this release reads "
                f"({place}: {first['msg']}). {fix}"
            ) from error


def find_calibration(
    given: Calibration | str | os.PathLike[str] | None, target: Target
) -> Calibration | None:
    """Return the given calibration, which must match, or else the embedded judge's own."""
    if given is None:
        return _shipped() if target.model == LOCAL_JUDGE else None
    calibration = given if isinstance(given, Calibration) else Calibration.load(given)
    if calibration.version == 1:
        calibration = _from_version_1(calibration, target)
    for (name, fitted), (_, actual) in zip(calibration.fitted_for, target, strict=True):
        if fitted != actual:
            raise UsageError(
                f"This calibration was fitted for the {name} {fitted!r}, but the chain has "
                f"{actual!r}. Give that model as the judge, calibrate this chain, or "
                "leave the calibration out."
            )
    return calibration


def _from_version_1(calibration: Calibration, target: Target) -> Calibration:
    """Version 1 had other prompts, and more signals. Its threshold keeps its meaning.

    The embedded judge's own probability replaces the signals of a model in process. Otherwise the
    shares of matching words are fixed at a half.
    """
    if calibration.bound:
        logger.warning("This calibration's bound on errors predates the judge. Calibrate again.")
    if calibration.fitted_for.method == "exact" and target.model == LOCAL_JUDGE:
        fitted_for, models = target, _shipped().models
    else:
        fitted_for = calibration.fitted_for.model_copy(update={"prompt": target.prompt})
        models = {kind: _without_words(model) for kind, model in calibration.models.items()}
    return calibration.model_copy(update={"version": 2, "fitted_for": fitted_for, "models": models})


def _without_words(model: Logistic) -> Logistic:
    weights = dict(model.weights)
    shift = (weights.pop("coverage", 0) + weights.pop("support", 0)) / 2
    return Logistic(weights=weights, intercept=model.intercept + shift, examples=model.examples)


@cache
def _shipped() -> Calibration:
    path = files("faithchain") / "data" / "calibration.json"
    return Calibration.model_validate_json(path.read_bytes())
