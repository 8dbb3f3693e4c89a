"""Decoder-only models, with the key-value cache kept across options and across prompts."""

import inspect
import math
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

from faithchain.models.local.engine import Adjust, Engine, Tokens, total_logprob

_GUESSED_TOKENS = 4
_SURE = math.log(0.9)
_PLAUSIBLE = math.log(0.01)  # of the likeliest token's probability


class CausalEngine(Engine):
    """Scores all continuations in one pass, each seeing the prompt and nothing of the others."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self._arguments = inspect.signature(model.forward).parameters
        # Past this length, LongRoPE encodes every position anew, the earlier ones too.
        rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
        is_long_rope = rope.get("rope_type") == "longrope"
        self._short = rope["original_max_position_embeddings"] if is_long_rope else None
        # Sliding windows, recurrent layers and ALiBi cannot be rewound or given a custom mask.
        self._rewinds = (
            "position_ids" in self._arguments
            and not is_long_rope
            and not getattr(model.config, "alibi", False)
            # transformers has no public way to ask which attention a model was loaded with.
            and model.config._attn_implementation in {"sdpa", "eager"}
            and all(type(layer) is DynamicLayer for layer in self._new_cache().layers)
        )
        self._last: deque[tuple[Tokens, Any]] = deque(maxlen=1)

    def encode(self, text: str) -> Tokens:
        # A chat template writes its own start token.
        special = not self.tokenizer.chat_template
        tokens: Tokens = self.tokenizer(text, add_special_tokens=special, verbose=False).input_ids
        return tokens

    def score(self, prompt: str, continuations: Sequence[str]) -> list[float]:
        # Tokenised whole, because a token may span the join.
        wholes = [self.encode(prompt + continuation) for continuation in continuations]
        shared = min(_common_length(self.encode(prompt), whole[:-1]) for whole in wholes)
        prefix, tails = wholes[0][:shared], [whole[shared:] for whole in wholes]
        if self._rewinds:
            return self._score_together(prefix, tails)
        return [
            total_logprob(self._read(prefix + tail[:-1], None, keep=len(tail))[0], tail)
            for tail in tails
        ]

    def _score_together(self, prefix: Tokens, tails: list[Tokens]) -> list[float]:
        known, cache = self._resume(prefix)
        tokens = prefix + [token for tail in tails for token in tail[:-1]]
        extra = len(tokens) - len(prefix)
        layout = self._branch_layout(len(prefix), tails, known) if extra else {}
        logits, cache = self._read(tokens[known:], cache, keep=extra + 1, **layout)
        cache.crop(-extra)
        self._last.append((prefix, cache))
        branches = torch.split(logits[1:], [len(tail) - 1 for tail in tails])
        return [
            total_logprob(torch.cat([logits[:1], branch]), tail)
            for branch, tail in zip(branches, tails, strict=True)
        ]

    def _branch_layout(self, shared: int, tails: list[Tokens], known: int) -> dict[str, Any]:
        """The positions and mask under which every tail follows the prefix directly."""
        places = [(0, position) for position in range(shared)] + [
            (branch, shared + offset)
            for branch, tail in enumerate(tails, 1)
            for offset in range(len(tail) - 1)
        ]
        branch, position = self._tensor(places).T
        visible = (position <= position[known:, None]) & (
            (branch == 0) | (branch == branch[known:, None])
        )
        mask = torch.where(visible, 0.0, torch.finfo(self.model.dtype).min).to(self.model.dtype)
        return {"position_ids": position[None, known:], "attention_mask": mask[None, None]}

    def _steps(self, prompt: str) -> Generator[torch.Tensor, int]:
        tokens = self.encode(prompt)
        known, cache = self._resume(tokens)
        guess: Tokens = []
        while True:
            read = tokens + guess
            if known == self._short:
                known, cache = 0, None
            logits, cache = self._read(read[known:], cache, keep=len(guess) + 1)
            try:
                for row, guessed in zip(logits, [*guess, None], strict=True):
                    tokens.append((yield row.float()))
                    if tokens[-1] != guessed:
                        break
            except GeneratorExit:
                if self._rewinds:
                    self._last.append((read, cache))
                raise
            known = len(tokens) - 1
            if self._rewinds:
                cache.crop(known - len(read))
                guess = _likely_continuation(tokens)

    def away_from(self, closed_book: str) -> Adjust:
        """Adaptive context-aware decoding (Wang et al., 2024).

        Each token is pushed away from what the model would say after `closed_book`, by as much as
        the two distributions diverge.
        """
        opening, known, cache = self.encode(closed_book), 0, None

        def adjust(logits: torch.Tensor, reply: Tokens) -> torch.Tensor:
            nonlocal known, cache
            read = logits.log_softmax(-1)
            # A token this sure is hardly ever overturned, so the second pass can wait.
            if read.max() > _SURE:
                return read
            tokens = opening + reply
            (last,), cache = self._read(tokens[known:], cache, keep=1)
            known, recalled = len(tokens), last.float().log_softmax(-1)
            mean = torch.logaddexp(read, recalled) - math.log(2)
            divergence = sum((each.exp() * (each - mean)).nansum() for each in (read, recalled)) / 2
            scores: torch.Tensor = read + divergence * (read - recalled)
            return scores.masked_fill(read < read.max() + _PLAUSIBLE, -torch.inf)

        return adjust

    def _resume(self, tokens: Tokens) -> tuple[int, Any]:
        """Take over the last prompt's cache, cut back to what it shares with `tokens`."""
        try:
            previous, cache = self._last.pop()
        except IndexError:
            return 0, None
        known = _common_length(previous, tokens[:-1])
        cache.crop(known - len(previous))
        return known, cache if known else None

    def _read(self, tokens: Tokens, cache: Any, keep: int, **more: Any) -> tuple[torch.Tensor, Any]:
        """Return the logits at the last `keep` tokens, and the grown cache."""
        if "logits_to_keep" in self._arguments:
            more["logits_to_keep"] = keep
        output = self._forward(
            input_ids=self._tensor([tokens]), cache=cache, use_cache=True, **more
        )
        return output.logits[0, -keep:], output.cache

    def _new_cache(self) -> Any:
        return DynamicCache(config=self.model.config)


def _common_length(first: Tokens, second: Tokens) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _likely_continuation(tokens: Tokens) -> Tokens:
    """What followed the last two tokens before.

    Answers copy from their context, and checking a few guessed tokens costs little more than
    reading one. A wrong guess is dropped, so the reply is that of plain greedy decoding.
    """
    for end in reversed(range(2, len(tokens))):
        if tokens[end - 2 : end] == tokens[-2:]:
            return tokens[end : end + _GUESSED_TOKENS]
    return []
