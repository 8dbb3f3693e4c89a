"""Servers that give the most probable tokens: OpenAI, Azure, vLLM, llama.cpp and Ollama."""

import math
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import ModelReplyError, UsageError
from faithchain.core.steps import Steps
from faithchain.models.hosted.providers import Provider
from faithchain.models.hosted.server import TextModel
from faithchain.models.protocols import Scores
from faithchain.prompts.chat import VERDICTS
from faithchain.prompts.input import LETTERS, Prompt, PromptInput

_MAX_OPTIONS = 26  # each needs a label of one token
_LEAST_MASS = 1e-3
_ROUNDING = 1e-3  # a certain token can come out just above 0
_DECORATION = " \n\t\"'`*_.,:()[]▁Ġ"
_USE_TEXT = "Set logprobs=False on the model to use the text method instead."


class LogprobModel(TextModel):
    """Reads each option's probability from the first tokens of one short reply."""

    method: ScoringMethod = "top_logprobs"

    def __init__(
        self, llm: Runnable[Any, Any], models: list[Provider], arguments: dict[str, Any]
    ) -> None:
        super().__init__(llm, models)
        self._for_decision = arguments
        self._for_check = {**self._for_check, "logprobs": True, "stream": False}

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        weights = yield from self._weigh(self.render(inputs, "verdict"), VERDICTS, config)
        return Scores.from_weights(weights, sum(weights))

    def score_options(
        self, prompt: Prompt, options: Sequence[str], config: RunnableConfig
    ) -> Steps[Scores]:
        if len(options) > _MAX_OPTIONS:
            raise UsageError(
                f"{self.name} can score {_MAX_OPTIONS - 1} choices, not {len(options) - 1}. "
                + _USE_TEXT
            )
        weights = yield from self._weigh(prompt, LETTERS[: len(options)], config)
        return Scores.from_weights(weights, sum(weights))

    def _weigh(
        self, prompt: Prompt, labels: Sequence[str], config: RunnableConfig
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
