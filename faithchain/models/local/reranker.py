"""How relevant a passage is to a question, by a small cross-encoder."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import torch
from transformers import AutoModelForSequenceClassification

from faithchain.models.local.shared import shared_model
from faithchain.text.words import WORD, terms

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_WINDOW = 512
_RELATED = 12  # for each word

_scoring = threading.Lock()  # truncating changes the tokenizer's state


def rerank(query: str, texts: Sequence[str]) -> list[float]:
    """Return a logit for each text: above 0 it probably holds the answer."""
    return [_score(query, text) for text in texts]


def related_words(query: str) -> list[str]:
    """The words nearest to each of the query's in the reranker's vocabulary: "car" for "vehicle".

    Searching for them finds passages that share no word with the query, with nothing embedded.
    """
    model, tokenizer = shared_model(AutoModelForSequenceClassification, RERANKER)
    words = [each for each in WORD.findall(query.lower()) if terms(each)]
    known = [
        each for each in tokenizer.convert_tokens_to_ids(words) if each != tokenizer.unk_token_id
    ]
    with torch.inference_mode():
        table = model.get_input_embeddings().weight
        cosines = table[known] @ table.T / table.norm(dim=1)
        nearest = cosines.topk(_RELATED).indices.flatten().tolist()
    asked = terms(query)
    found = tokenizer.convert_ids_to_tokens(nearest)
    return [each for each in found if each.isalpha() and not terms(each) <= asked]


# One text at a time wastes nothing on padding, and lets ranking and calibration share scores.
@lru_cache(maxsize=256)
def _score(query: str, text: str) -> float:
    model, tokenizer = shared_model(AutoModelForSequenceClassification, RERANKER)
    with _scoring, torch.inference_mode():
        inputs = tokenizer(query, text, truncation=True, max_length=_WINDOW, return_tensors="pt")
        return float(model(**inputs.to(model.device)).logits)
