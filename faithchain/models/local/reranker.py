"""How relevant a passage is to a question, by a small cross-encoder."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import torch
from transformers import AutoModelForSequenceClassification

from faithchain.models.local.shared import shared_model

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_WINDOW = 512

_scoring = threading.Lock()  # truncating changes the tokenizer's state


def rerank(query: str, texts: Sequence[str]) -> list[float]:
    """Return a logit for each text: above 0 it probably holds the answer."""
    return [_score(query, text) for text in texts]


# One text at a time wastes nothing on padding, and lets ranking and calibration share scores.
@lru_cache(maxsize=256)
def _score(query: str, text: str) -> float:
    model, tokenizer = shared_model(AutoModelForSequenceClassification, RERANKER)
    with _scoring, torch.inference_mode():
        inputs = tokenizer(query, text, truncation=True, max_length=_WINDOW, return_tensors="pt")
        return float(model(**inputs.to(model.device)).logits)
