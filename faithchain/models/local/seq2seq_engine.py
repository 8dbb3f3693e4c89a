"""Encoder-decoder models, with one encoding shared by every option and by the answer."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache

from faithchain.models.local.engine import Engine, Tokens, total_logprob


@dataclass(frozen=True)
class _Encoding:
    """A prompt read through the decoder's first step. Later steps leave it unchanged."""

    prompt: str
    states: torch.Tensor
    cache: Any
    first_logits: torch.Tensor

    def fork(self, rows: int) -> dict[str, Any]:
        """The inputs from which `rows` replies go on, all viewing the same keys and values."""
        caches = DynamicCache(), DynamicCache()
        sources = self.cache.self_attention_cache, self.cache.cross_attention_cache
        for cache, source in zip(caches, sources, strict=True):
            for index, original in enumerate(source.layers):
                keys, values = (
                    t.expand(rows, -1, -1, -1) for t in (original.keys, original.values)
                )
                # `update` copies, so it only opens the layer.
                cache.update(keys[:, :, :1], values[:, :, :1], index)
                layer: Any = cache.layers[index]
                layer.keys, layer.values = keys, values
        return {
            "encoder_outputs": (self.states.expand(rows, -1, -1),),
            "cache": EncoderDecoderCache(*caches),
            "use_cache": True,
        }


class Seq2SeqEngine(Engine):
    """Remembers its last prompt, so that judging and answering it cost one encoder pass."""

    _last: _Encoding | None = None

    def encode_reply(self, text: str) -> Tokens:
        tokens: Tokens = self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids
        return tokens

    def score(self, prompt: str, continuations: Sequence[str]) -> list[float]:
        encoding = self._encode(prompt)
        replies = [self.encode_reply(continuation) for continuation in continuations]
        logits = encoding.first_logits.expand(len(replies), 1, -1)
        if width := max(map(len, replies)) - 1:
            # Padding comes after each reply, where the causal mask hides it.
            rows = [(reply + [0] * width)[:width] for reply in replies]
            later = self._forward(decoder_input_ids=self._tensor(rows), **encoding.fork(len(rows)))
            logits = torch.cat([logits, later.logits], dim=1)
        return [total_logprob(row, reply) for row, reply in zip(logits, replies, strict=True)]

    def _steps(self, prompt: str) -> Generator[torch.Tensor, int]:
        encoding = self._encode(prompt)
        token = yield encoding.first_logits.float()
        inputs = encoding.fork(1)
        while True:
            output = self._forward(decoder_input_ids=self._tensor([[token]]), **inputs)
            token = yield output.logits[0, -1].float()

    def _encode(self, prompt: str) -> _Encoding:
        if (last := self._last) and last.prompt == prompt:
            return last
        output = self._forward(
            input_ids=self._tensor([self.tokenizer(prompt, verbose=False).input_ids]),
            decoder_input_ids=self._tensor([[self.model.config.decoder_start_token_id]]),
            use_cache=True,
        )
        self._last = encoding = _Encoding(
            prompt, output.encoder_last_hidden_state, output.cache, output.logits[0, -1]
        )
        return encoding
