"""What causal and seq2seq models share: scoring continuations, and greedy decoding."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import torch

Tokens = list[int]
# Given the next token's logits and the reply so far, returns the scores to choose by.
Adjust = Callable[[torch.Tensor, Tokens], torch.Tensor]


class Engine(ABC):
    """A model and its tokenizer, safe to share between threads."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = tokenizer
        stops = model.generation_config.eos_token_id
        self._stops = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id}
        # Held for one forward pass at a time, so an abandoned stream blocks nobody.
        self._lock = threading.Lock()

    @abstractmethod
    def score(self, prompt: str, continuations: Sequence[str]) -> list[float]:
        """Return log P(continuation | prompt) for each continuation, reading the prompt once."""

    @abstractmethod
    def _steps(self, prompt: str) -> Generator[torch.Tensor, int]:
        """Yield the next token's logits, then be sent the token that was taken."""

    def generate(self, prompt: str, limit: int, adjust: Adjust | None = None) -> Iterator[int]:
        """Yield the most probable tokens, up to the end of the reply or `limit` of them."""
        reply: Tokens = []
        with closing(self._steps(prompt)) as steps:
            while len(reply) < limit:
                logits = steps.send(reply[-1]) if reply else next(steps)
                token = int((adjust(logits, reply) if adjust else logits).argmax())
                if token in self._stops:
                    return
                reply.append(token)
                yield token

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self.model.device)

    def _forward(self, **inputs: Any) -> Any:
        with self._lock, torch.inference_mode():
            return self.model(**inputs)


def shares(scores: Sequence[float]) -> list[float]:
    """Turn log-scores into probabilities that add up to 1."""
    return torch.tensor(scores, dtype=torch.float64).softmax(0).tolist()


def total_logprob(logits: torch.Tensor, tokens: Tokens) -> float:
    """Sum the log-probability of each token under its own row of `logits`."""
    return float(logits.float().log_softmax(-1)[range(len(tokens)), tokens].sum())
