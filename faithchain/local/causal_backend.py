"""How decoder-only models are asked."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from jinja2 import TemplateError
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langchain_core.runnables import RunnableConfig
from transformers import AutoModelForCausalLM

from faithchain.backends.base import Backend, Verdict, prompt_text
from faithchain.local.backend import LocalBackend
from faithchain.local.causal import CausalEngine
from faithchain.local.engine import Adjust
from faithchain.local.seq2seq_backend import Seq2SeqBackend
from faithchain.local.vocabulary import is_readable
from faithchain.local.weights import load_config
from faithchain.prompts import paper
from faithchain.prompts.grammar import is_english, is_yes_or_no
from faithchain.prompts.scene import Prompt, Scene, Task, punctuate
from faithchain.steps import Steps
from faithchain.words import terms

# Trained on unanswerable questions, it tells them apart better than far larger chat models.
_CHECKER = "google/flan-t5-base"
_LEAD = "According to the text,"


class _Lead(AIMessage):
    """The reply's first words, written for the model, which then keeps to the text."""

    question: str


class CausalBackend(LocalBackend):
    """In the model's chat template if it has one, else in the paper's wording."""

    auto_class = AutoModelForCausalLM
    # On a CPU each further token of context costs more time than the reranker takes to drop it.
    focus = None if torch.accelerator.is_available() else 512

    @cached_property
    def engine(self) -> CausalEngine:
        return CausalEngine(self._load(), self.tokenizer)

    def render(self, scene: Scene, task: Task = "answer") -> Prompt:
        if not self.tokenizer.chat_template:
            return paper.render(scene, task)
        prompt = super().render(scene, task)
        if task == "answer" and _suits_a_lead(scene):
            return [*prompt, _Lead(content=_LEAD, question=punctuate(scene.turn.question))]
        return prompt

    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        pick = yield from self.pick(self.render(scene, "verdict"), ["Yes", "No"], config)
        assert pick.probabilities
        return Verdict(p_no=pick.probabilities[1], mass=pick.mass)

    def checker(self, scene: Scene) -> Backend | None:
        texts = scene.turn.question, scene.turn.context
        is_read = all(is_readable(self._checker.tokenizer, text) for text in texts)
        return self._checker if is_read else None

    @cached_property
    def _checker(self) -> LocalBackend:
        checker = Seq2SeqBackend(_CHECKER, load_config(_CHECKER))
        checker.single_use = self.single_use
        return checker

    def _reply(self, option: str, *, ended: bool) -> str:
        if self.tokenizer.chat_template:
            return super()._reply(option, ended=ended)
        return f" {option}" + "\n" * ended

    def _input(self, prompt: Prompt) -> str:
        if not self.tokenizer.chat_template:
            return prompt_text(prompt)
        if isinstance(prompt[-1], _Lead):
            return self._input(prompt[:-1]) + prompt[-1].text
        try:
            return self._in_template([HumanMessage(prompt)] if isinstance(prompt, str) else prompt)
        except TemplateError:  # some templates have no system role
            return self._in_template([HumanMessage(prompt_text(prompt))])

    def _in_template(self, messages: Any) -> str:
        text: str = self.tokenizer.apply_chat_template(
            convert_to_openai_messages(messages),
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return text

    def _pieces(self, prompt: Prompt) -> Iterator[str]:
        if not isinstance(lead := prompt[-1], _Lead):
            return self._decode(prompt, None)
        closed_book = self._input([HumanMessage(f"Question: {lead.question}"), lead])
        return _capitalised(self._decode(prompt, self.engine.away_from(closed_book)))

    def _decode(self, prompt: Prompt, adjust: Adjust | None) -> Iterator[str]:
        tokens, said = [], ""
        for token in self.engine.generate(self._input(prompt), self.answer_tokens, adjust):
            tokens.append(token)
            # A character can span tokens, and shows as U+FFFD until it is whole.
            reply = self.tokenizer.decode(tokens, skip_special_tokens=True).rstrip("\ufffd")
            # A model with no chat template would go on to invent the next question.
            line = None if self.tokenizer.chat_template else re.match(r"\s*\S.*(?=\n)", reply)
            yield (line[0] if line else reply)[len(said) :]
            if line:
                return
            said = reply


def _suits_a_lead(scene: Scene) -> bool:
    """Not where the user has set the reply's form, or it should open with a Yes or No."""
    is_set = scene.literal or scene.system or scene.instruction or scene.demonstrations
    question = scene.turn.question
    is_open = not scene.turn.options and is_english(question) and not is_yes_or_no(question)
    return scene.has_narrator and is_open and not is_set


def _capitalised(pieces: Iterator[str]) -> Iterator[str]:
    """Start a sentence with "The" or "It". Another word may be a command or a name: "npm"."""
    opening = ""
    for piece in pieces:
        if len((opening := opening + piece).split()) > 1:
            break
    yield re.sub(
        r"^\s*[a-z]+ ", lambda word: word[0] if terms(word[0]) else word[0].title(), opening
    )
    yield from pieces
