"""Read a question against its context with Flan-T5's encoder."""

from functools import cached_property, lru_cache

import torch
from anyascii import anyascii

from faithchain.core.question import Passage, Question
from faithchain.models.local.embedded.checkpoints import FLAN_T5
from faithchain.models.local.embedded.encoders import T5Encoder
from faithchain.models.local.linear import best_device
from faithchain.models.local.reranker import rerank
from faithchain.text.chunks import into_chunks
from faithchain.text.language import is_latin
from faithchain.text.prose import as_prose, spell_out_signs

_INSTRUCTION = (
    'Read this and answer the question. If the question is unanswerable, say "unanswerable".'
)
RELEVANCE_FEATURES = 8
_REPLY_WORDS = 30  # the end of the last reply, where an offer or a question back stands
_QUESTION_WORDS = 40
_MISSING_SIGNS = str.maketrans({"<": " less than ", "{": "(", "}": ")", "^": " to the power "})


class QuestionReader:
    def __init__(self) -> None:
        self._tokenizer = FLAN_T5.tokenizer()
        self._unknown = self._tokenizer.token_to_id("<unk>")
        self._knows = lru_cache(maxsize=2**14)(self._is_in_vocabulary)

    @cached_property
    def encoder(self) -> T5Encoder:
        return T5Encoder(FLAN_T5.weights(), best_device())

    def encode(self, text: str) -> list[int]:
        """Tokenise a text. What the vocabulary lacks is respelled in ASCII."""
        text = spell_out_signs(text)
        if not text.isascii():
            text = "".join(each if self._knows(each) else anyascii(each) for each in text)
        return self._tokens(text.translate(_MISSING_SIGNS))

    def read(self, question: Question, context: str) -> torch.Tensor:
        """Return the features that the head is fitted on."""
        asked = question.text if question.text[-1] in ".?!" else f"{question.text}?"
        segments = [
            self.encode(_INSTRUCTION),
            self.encode(as_prose(context, question.queries[-1])),
            self.encode(_conversation(question)),
            self.encode(asked) or self.encode("?"),
            self._tokenizer.encode("").ids,  # the end token
        ]
        tokens = [token for segment in segments for token in segment]
        *_, earlier, _, last = self.encoder.read(tokens)
        instruction, _, _, turn, end = torch.split(earlier, sizes := [*map(len, segments)])
        # The last layer's view of the turn itself did not carry over to new domains.
        parts = [turn, instruction, end, last[: sizes[0]], last[-1:]]
        chunks = [each.readable for each in into_chunks([Passage(context, 0, {})], 160)] or [""]
        alone, followed = (max(rerank(question.queries[index], chunks)) for index in (0, -1))
        states = torch.cat([each.mean(0) for each in parts]).cpu()
        return torch.cat([states, _relevance(alone, followed, bool(question.history))])

    def _tokens(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def _is_in_vocabulary(self, character: str) -> bool:
        # The vocabulary has most Cyrillic letters, but no words in them.
        return is_latin(character) and self._unknown not in self._tokens(character)


def _relevance(alone: float, followed: float, has_history: bool) -> torch.Tensor:
    """The reranker's logits for the turn alone and as a follow-up. A high one says the most."""
    best = max(alone, followed)
    in_conversation = [1, best, max(best, 0), max(alone, 0)]
    return torch.tensor(
        [alone, followed, best, max(best, 0), *(each * has_history for each in in_conversation)]
    )


def _conversation(question: Question) -> str:
    if not question.history:
        return ""
    earlier = [" ".join(each.question.split()[-_QUESTION_WORDS:]) for each in question.history[-2:]]
    reply = " ".join(question.history[-1].reply.split()[-_REPLY_WORDS:])
    return f'(Earlier questions: {" ".join(earlier)} Last reply: "{reply}") Question:'
