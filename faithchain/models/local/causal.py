"""How decoder-only models are asked."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from jinja2 import TemplateError
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langchain_core.runnables import RunnableConfig
from transformers import AutoModelForCausalLM

from faithchain.core import steps
from faithchain.core.steps import Steps
from faithchain.models.local.causal_engine import CausalEngine
from faithchain.models.local.engine import Adjust, shares
from faithchain.models.local.model import LocalModel
from faithchain.models.local.seq2seq import Seq2SeqModel
from faithchain.models.local.vocabulary import is_readable
from faithchain.models.local.weights import load_config
from faithchain.models.protocols import AnswerabilityScorer, Scores
from faithchain.prompts import chat, paper
from faithchain.prompts.choices import are_nested, stand_alone
from faithchain.prompts.grammar import asks_for_the_exception, is_english, is_yes_or_no
from faithchain.prompts.input import Item, Prompt, PromptInput, Request, prompt_text, punctuate
from faithchain.text.words import terms

# Trained on unanswerable questions, they tell them apart better than far larger chat models.
_CHECKERS = {"second_opinion": "google/flan-t5-base", "large_opinion": "google/flan-t5-large"}
_SMALL_WIDTH = 1024  # about a billion weights: a model below that is quicker than Flan-T5-large
_LEAD = "According to the text,"
_CHOICE_LEAD = f"{_LEAD} the answer is"
_DISCOUNT = 0.85  # the share of a choice's score without the text that is taken off


class _Lead(AIMessage):
    """The reply's first words, written for the model, which then keeps to the text."""

    question: str


class CausalModel(LocalModel):
    """In the model's chat template if it has one, else in the paper's wording."""

    auto_class = AutoModelForCausalLM
    # On a CPU each further token of context costs more time than the reranker takes to drop it.
    focus = None if torch.accelerator.is_available() else 512

    def __init__(self, name: str, config: Any, tokenizer: Any = None, model: Any = None) -> None:
        super().__init__(name, config, tokenizer, model)
        is_small = getattr(config.get_text_config(), "hidden_size", 0) <= _SMALL_WIDTH
        self.opinion = "second_opinion" if is_small else "large_opinion"
        self._checkers: dict[str, Seq2SeqModel] = {}

    @cached_property
    def engine(self) -> CausalEngine:
        return CausalEngine(self._load(), self.tokenizer)

    @cached_property
    def _closed_book(self) -> CausalEngine:
        """The same model with a cache of its own, so that the context's stays in place."""
        return CausalEngine(self.engine.model, self.tokenizer)

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        if not self.tokenizer.chat_template:
            return paper.render(inputs, request)
        if inputs.literal and request == "answer":
            return paper.render(inputs)
        prompt = chat.render(inputs, request)
        is_open = not (inputs.item.options or is_yes_or_no(inputs.item.question))
        if request == "answer" and is_open and _takes_a_lead(inputs):
            return [*prompt, _Lead(content=_LEAD, question=punctuate(inputs.item.question))]
        return prompt

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        return self.score_options(self.render(inputs, "verdict"), ["Yes", "No"], config)

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        """P(I don't know) comes from the listed options.

        The remainder is divided by how much the context raises each choice.
        """
        listed = yield from super().score_choices(inputs, config)
        turn = inputs.item
        needs_the_list = asks_for_the_exception(turn.question) or not stand_alone(turn.options[:-1])
        if needs_the_list or not (self.tokenizer.chat_template and _takes_a_lead(inputs)):
            return listed
        assert listed.probabilities
        assert listed.mass is not None
        p_idk = listed.probabilities[-1]
        gains = yield from steps.compute(lambda: self._gains(inputs, config))
        weights = [(1 - p_idk) * share for share in shares(gains)]
        return Scores.from_weights([*weights, p_idk], listed.mass)

    def _gains(self, inputs: PromptInput, config: RunnableConfig) -> list[float]:
        """How much likelier the text makes each choice, as the reply to the open question.

        Shown a list, a small model goes by the order of the choices and by what it remembers.
        """
        choices = inputs.item.options[:-1]
        end = f".{self.tokenizer.eos_token}" * are_nested(choices)
        replies = [f" {choice}{end}" for choice in choices]
        scores = []
        for engine, context in [(self.engine, inputs.item.context), (self._closed_book, "")]:
            asked = chat.render(replace(inputs, item=Item(context, inputs.item.question)))
            with self._traced(text := self._input(asked) + _CHOICE_LEAD, config):
                scores.append(engine.score(text, replies))
        return [read - _DISCOUNT * recalled for read, recalled in zip(*scores, strict=True)]

    def checker(self, opinion: str, inputs: PromptInput) -> AnswerabilityScorer | None:
        if (checker := self._checkers.get(opinion)) is None:
            name = _CHECKERS[opinion]
            checker = self._checkers[opinion] = Seq2SeqModel(name, load_config(name))
        texts = inputs.item.question, inputs.item.context
        return checker if all(is_readable(checker.tokenizer, text) for text in texts) else None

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
        for token in self.engine.generate(self._input(prompt), self.window.answer_tokens, adjust):
            tokens.append(token)
            # A character can span tokens, and shows as U+FFFD until it is whole.
            reply = self.tokenizer.decode(tokens, skip_special_tokens=True).rstrip("\ufffd")
            # A model with no chat template would go on to invent the next question.
            line = None if self.tokenizer.chat_template else re.match(r"\s*\S.*(?=\n)", reply)
            yield (line[0] if line else reply)[len(said) :]
            if line:
                return
            said = reply


def _takes_a_lead(inputs: PromptInput) -> bool:
    """Not where the user has set the reply's form, or asks in another language."""
    is_set = inputs.literal or inputs.system or inputs.instruction or inputs.demonstrations
    return inputs.has_narrator and is_english(inputs.item.question) and not is_set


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
