"""How Flan-T5 and its kin are asked."""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from langchain_core.runnables import RunnableConfig
from transformers import AutoModelForSeq2SeqLM

from faithchain import steps
from faithchain.backends.base import Verdict, prompt_text
from faithchain.errors import UsageError
from faithchain.local.backend import LocalBackend
from faithchain.local.engine import Adjust, Tokens
from faithchain.local.seq2seq import Seq2SeqEngine
from faithchain.local.vocabulary import is_readable, restore_characters
from faithchain.prompts import flan, paper
from faithchain.prompts.scene import Prompt, Scene, Task
from faithchain.steps import Steps


class Seq2SeqBackend(LocalBackend):
    """The verdict is the probability of replying with a refusal."""

    auto_class = AutoModelForSeq2SeqLM
    focus = 384

    @cached_property
    def engine(self) -> Seq2SeqEngine:
        return Seq2SeqEngine(self._load(), self.tokenizer)

    def render(self, scene: Scene, task: Task = "answer") -> Prompt:
        if not is_readable(self.tokenizer, scene.turn.question):
            raise UsageError(
                f"{self.name} cannot read the script of {scene.turn.question!r:.60}. Pass a "
                "multilingual model, such as a hosted one."
            )
        return (
            paper.render(scene) if scene.literal and task == "answer" else flan.render(scene, task)
        )

    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        prompt = self.render(scene, "verdict")
        refusal = flan.refusal_in(self._input(prompt))
        assert refusal
        (score,) = yield from steps.compute(lambda: self._score(prompt, [refusal], config))
        return Verdict(p_no=flan.doubt(refusal, math.exp(score)))

    def _input(self, prompt: Prompt) -> str:
        return prompt_text(prompt)

    def _pieces(self, prompt: Prompt) -> Iterator[str]:
        text = self._input(prompt)
        tokens = list(self.engine.generate(text, self.answer_tokens))
        if (refusal := flan.refusal_in(text)) and tokens == self.engine.encode_reply(refusal):
            # The decision to answer is already made, so take the best answer there is.
            tokens = list(self.engine.generate(text, self.answer_tokens, _not_first(tokens[0])))
        yield restore_characters(self.tokenizer, tokens, text)


def _not_first(token: int) -> Adjust:
    def adjust(logits: torch.Tensor, reply: Tokens) -> torch.Tensor:
        if not reply:
            logits = logits.clone()
            logits[token] = -torch.inf
        return logits

    return adjust
