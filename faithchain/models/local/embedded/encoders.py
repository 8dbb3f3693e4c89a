"""The forward passes of Flan-T5's encoder and of DeBERTa, for one text at a time.

They are written out here because the judge needs less than transformers computes: no decoder, not
the last layers, and DeBERTa's position projections once and not for every text. A test holds them
to transformers' results.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from faithchain.models.local.linear import fastest_linear

type Weights = Mapping[str, Tensor]
type Layer = dict[str, Callable[[Tensor], Tensor]]

_HEAD_SIZE = 64


class T5Encoder:
    def __init__(self, weights: Weights, device: torch.device) -> None:
        self._device = device
        self._embeddings = weights["shared.weight"]
        self._bias = weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        self._bias = self._bias.to(device, torch.float32, copy=True)
        count = sum(name.endswith("DenseReluDense.wo.weight") for name in weights)
        self._layers = [self._layer(weights, f"encoder.block.{n}.layer") for n in range(count)]

    def _layer(self, weights: Weights, path: str) -> Layer:
        def norm(name: str) -> Callable[[Tensor], Tensor]:
            scale = weights[f"{path}.{name}.weight"].to(self._device, torch.float32, copy=True)
            return lambda states: functional.rms_norm(states, scale.shape, scale, 1e-6)

        names = {name: f"0.SelfAttention.{name}" for name in "qkvo"}
        names |= {name: f"1.DenseReluDense.{name}" for name in ("wi_0", "wi_1", "wo")}
        return {
            name: fastest_linear(weights[f"{path}.{full}.weight"], None, self._device)
            for name, full in names.items()
        } | {"norm_attention": norm("0.layer_norm"), "norm_mlp": norm("1.layer_norm")}

    def read(self, tokens: list[int]) -> Iterator[Tensor]:
        """Yield each layer's states, scaled to unit size."""
        states = self._embeddings[tokens].to(self._device, torch.float32)
        distance = _distances(len(tokens), self._device)
        buckets = 16 * (distance < 0) + _log_bucket(distance.abs(), 8, 128, 8, torch.floor).clamp(
            max=15
        )
        bias = self._bias[buckets].permute(2, 0, 1).contiguous()[None]
        for layer in self._layers:
            normed = layer["norm_attention"](states)
            query, key, value = (_split_heads(layer[name](normed))[None] for name in "qkv")
            mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=1)
            states = states + layer["o"](_join_heads(mixed[0]))
            normed = layer["norm_mlp"](states)
            gate = functional.gelu(layer["wi_0"](normed), approximate="tanh")
            states = states + layer["wo"](gate * layer["wi_1"](normed))
            yield functional.rms_norm(states, states.shape[-1:])


class DebertaEncoder:
    """The first `depth` layers of a DeBERTa-v3."""

    def __init__(self, weights: Weights, depth: int, device: torch.device) -> None:
        self._device = device
        self._embeddings = weights["deberta.embeddings.word_embeddings.weight"]
        self._norm_embeddings = self._norm(weights, "deberta.embeddings.LayerNorm")
        self._layers = [self._layer(weights, f"deberta.encoder.layer.{n}") for n in range(depth)]
        positions = weights["deberta.encoder.rel_embeddings.weight"].to(device, torch.float32)
        positions = self._norm(weights, "deberta.encoder.LayerNorm")(positions)
        self._positions = [
            [_split_heads(layer[name](positions)).contiguous() for name in ("query", "key")]
            for layer in self._layers
        ]

    def _norm(self, weights: Weights, path: str) -> Callable[[Tensor], Tensor]:
        scale, shift = (
            weights[f"{path}.{name}"].to(self._device, torch.float32) for name in ("weight", "bias")
        )
        return lambda states: functional.layer_norm(states, scale.shape, scale, shift, 1e-7)

    def _layer(self, weights: Weights, path: str) -> Layer:
        names = {name: f"attention.self.{name}_proj" for name in ("query", "key", "value")}
        names |= {
            "mix": "attention.output.dense",
            "up": "intermediate.dense",
            "down": "output.dense",
        }
        return {
            name: fastest_linear(
                weights[f"{path}.{full}.weight"], weights[f"{path}.{full}.bias"], self._device
            )
            for name, full in names.items()
        } | {
            "norm_attention": self._norm(weights, f"{path}.attention.output.LayerNorm"),
            "norm_mlp": self._norm(weights, f"{path}.output.LayerNorm"),
        }

    def read(self, tokens: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each layer's states, and its attention as (head, from token, to token)."""
        states = self._norm_embeddings(self._embeddings[tokens].to(self._device, torch.float32))
        distance = _distances(len(tokens), self._device)
        buckets = distance.sign() * _log_bucket(distance.abs(), 128, 511, 127, torch.ceil)
        buckets = (buckets + 256).clamp(0, 511)
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        heads = states.shape[-1] // _HEAD_SIZE
        by_query = (buckets - used.start).expand(heads, -1, -1)
        by_key = (buckets.T - used.start).contiguous().expand(heads, -1, -1)
        for layer, (position_query, position_key) in zip(
            self._layers, self._positions, strict=True
        ):
            query, key, value = (_split_heads(layer[n](states)) for n in ("query", "key", "value"))
            scores = (query @ key.mT).float()
            scores += (query @ position_key[:, used].mT).gather(2, by_query)
            scores += (key @ position_query[:, used].mT).gather(2, by_key).mT
            attention = (scores / math.sqrt(3 * _HEAD_SIZE)).softmax(-1)
            mixed = layer["mix"](_join_heads(attention.to(value.dtype) @ value))
            states = layer["norm_attention"](states + mixed)
            states = layer["norm_mlp"](states + layer["down"](functional.gelu(layer["up"](states))))
            yield states, attention


def _distances(length: int, device: torch.device) -> Tensor:
    places = torch.arange(length, device=device)
    return places[:, None] - places


def _log_bucket(
    distance: Tensor, exact: int, farthest: int, count: int, rounding: Callable[[Tensor], Tensor]
) -> Tensor:
    """Distances up to `exact` have a bucket each. `count` more cover those up to `farthest`."""
    scaled = (distance.clamp(min=1) / exact).log() / math.log(farthest / exact) * count
    return torch.where(distance <= exact, distance, exact + rounding(scaled).long())


def _split_heads(states: Tensor) -> Tensor:
    return states.view(len(states), -1, _HEAD_SIZE).transpose(0, 1)


def _join_heads(states: Tensor) -> Tensor:
    return states.transpose(0, 1).flatten(1)
