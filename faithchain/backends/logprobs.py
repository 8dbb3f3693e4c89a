"""Servers that give the most probable tokens: OpenAI, Azure, vLLM, llama.cpp and Ollama."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.answer import Method
from faithchain.backends.base import Pick, Verdict
from faithchain.backends.providers import Model
from faithchain.backends.text import TextBackend
from faithchain.errors import ModelReplyError, UsageError
from faithchain.prompts.scene import LETTERS, Prompt, Scene
from faithchain.steps import Steps

_MAX_OPTIONS = 26  # each needs a label of one token
_LEAST_MASS = 1e-3
_ROUNDING = 1e-3  # a certain token can come out just above 0
_DECORATION = " \n\t\"'`*_.,:()[]▁Ġ"
_USE_TEXT = "Set logprobs=False on the model to use the text method instead."


class LogprobBackend(TextBackend):
    """Reads each option's probability from the first tokens of one short reply."""

    method: ClassVar[Method] = "top_logprobs"

    def __init__(
        self, llm: Runnable[Any, Any], models: list[Model], arguments: dict[str, Any]
    ) -> None:
        super().__init__(llm, models)
        self._for_decision = arguments

    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        yes, no = yield from self._weigh(self.render(scene, "verdict"), ["Yes", "No"], config)
        return Verdict(p_no=no / (yes + no), mass=yes + no)

    def pick(self, prompt: Prompt, options: Sequence[str], config: RunnableConfig) -> Steps[Pick]:
        if len(options) > _MAX_OPTIONS:
            raise UsageError(
                f"{self.name} can score {_MAX_OPTIONS - 1} choices, not {len(options) - 1}. "
                + _USE_TEXT
            )
        weights = yield from self._weigh(prompt, LETTERS[: len(options)], config)
        return Pick.from_weights(weights, sum(weights))

    def _weigh(
        self, prompt: Prompt, labels: list[str], config: RunnableConfig
    ) -> Steps[list[float]]:
        reply = yield from self._send(prompt, config, **self._for_decision)
        try:
            weights = label_weights(reply.response_metadata["logprobs"], labels)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelReplyError(
                f"{self.name} returned no usable log-probabilities. {_USE_TEXT}"
            ) from error
        if sum(weights) < _LEAST_MASS:
            raise ModelReplyError(
                f"{self.name} was asked for one of {', '.join(labels)}, and began {reply.text!r}. "
                + _USE_TEXT
            )
        return weights


def label_weights(logprobs: Any, labels: Sequence[str]) -> list[float]:
    """Add up the probability of every spelling of each label: `A`, ` A`, `A.`, `(A`."""
    positions = logprobs["content"] if isinstance(logprobs, dict) else logprobs
    # A reply may open with "**" or "(" as a token of its own.
    first = next((each for each in positions if each["token"].strip(_DECORATION)), positions[0])
    weights = dict.fromkeys(labels, 0.0)
    for candidate in first["top_logprobs"]:
        word = candidate["token"].strip(_DECORATION)
        # "yes" is "Yes", but the article "a" is not option A.
        if (label := word.capitalize() if len(word) > 1 else word) in weights:
            if not candidate["logprob"] <= _ROUNDING:
                raise ValueError(f"{candidate['logprob']} is not the logarithm of a probability")
            weights[label] += math.exp(candidate["logprob"])
    return list(weights.values())
