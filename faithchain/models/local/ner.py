"""Named-entity types from a token classifier."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForTokenClassification

from faithchain.core.progress import track
from faithchain.models.local.shared import shared_model

_TYPES = {"PER": "person", "LOC": "place", "ORG": "organisation"}
_BATCH = 32


def tag_spans(name: str, spans: Sequence[tuple[str, int, int]]) -> list[str | None]:
    """Type each (text, start, end), if the whole span is one person, place or organisation."""
    model, tokenizer = shared_model(AutoModelForTokenClassification, name)
    types: list[str | None] = [None] * len(spans)
    by_length = sorted(range(len(spans)), key=lambda index: len(spans[index][0]))
    for first in track(range(0, len(spans), _BATCH), "Finding entities"):
        batch = by_length[first : first + _BATCH]
        inputs = tokenizer([spans[index][0] for index in batch], padding=True, return_tensors="pt")
        with torch.inference_mode():
            labels = model(**inputs.to(model.device)).logits.argmax(-1).tolist()
        for row, index in enumerate(batch):
            text, start, end = spans[index]
            word_starts = [at for at in range(start, end) if at == start or text[at - 1] == " "]
            tokens = [inputs.char_to_token(row, at) for at in word_starts]
            tags = {model.config.id2label[labels[row][token]][2:] for token in tokens if token}
            types[index] = _TYPES.get(tags.pop()) if len(tags) == 1 else None
    return types
