"""How Flan-T5 and its kin are asked."""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from langchain_core.runnables import RunnableConfig
from transformers import AutoModelForSeq2SeqLM

from faithchain.core import steps
from faithchain.core.errors import UsageError
from faithchain.core.steps import Steps
from faithchain.models.local.engine import Adjust, Tokens
from faithchain.models.local.model import LocalModel
from faithchain.models.local.seq2seq_engine import Seq2SeqEngine
from faithchain.models.local.vocabulary import is_readable, restore_characters
from faithchain.models.protocols import Scores
from faithchain.prompts import flan, paper
from faithchain.prompts.input import Prompt, PromptInput, Request, prompt_text


class Seq2SeqModel(LocalModel):
    """The verdict is the probability of replying with a refusal."""

    auto_class = AutoModelForSeq2SeqLM
    focus = 384

    @cached_property
    def engine(self) -> Seq2SeqEngine:
        return Seq2SeqEngine(self._load(), self.tokenizer)

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        if not is_readable(self.tokenizer, inputs.item.question):
            raise UsageError(
                f"{self.name} cannot read the script of {inputs.item.question!r:.60}. Pass a "
                "multilingual model, such as a hosted one."
            )
        return (
            paper.render(inputs)
            if inputs.literal and request == "answer"
            else flan.render(inputs, request)
        )

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        prompt = self.render(inputs, "verdict")
        (score,) = yield from steps.compute(
            lambda: self._score(prompt, [flan.UNANSWERABLE], config)
        )
        return Scores.from_weights([1 - math.exp(score), 0, math.exp(score)], mass=None)

    def _input(self, prompt: Prompt) -> str:
        return prompt_text(prompt)

    def _pieces(self, prompt: Prompt) -> Iterator[str]:
        text = self._input(prompt)
        tokens = list(self.engine.generate(text, self.window.answer_tokens))
        if tokens == self.engine.encode_reply(flan.UNANSWERABLE) and flan.UNANSWERABLE in text:
            # The decision to answer is already made, so take the best answer there is.
            tokens = list(
                self.engine.generate(text, self.window.answer_tokens, _not_first(tokens[0]))
            )
        yield from [""] * (len(tokens) - 1)  # its characters can only be restored at the end
        yield restore_characters(self.tokenizer, tokens, text)


def _not_first(token: int) -> Adjust:
    def adjust(logits: torch.Tensor, reply: Tokens) -> torch.Tensor:
        if not reply:
            logits = logits.clone()
            logits[token] = -torch.inf
        return logits

    return adjust
