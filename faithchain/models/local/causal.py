"""How decoder-only models are asked."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from jinja2 import TemplateError
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, convert_to_openai_messages
from langchain_core.runnables import RunnableConfig
from transformers import AutoModelForCausalLM

from faithchain.core import steps
from faithchain.core.steps import Steps
from faithchain.models.local.causal_engine import CausalEngine
from faithchain.models.local.engine import Adjust, shares
from faithchain.models.local.model import LocalModel
from faithchain.models.protocols import Scores
from faithchain.prompts import chat, paper
from faithchain.prompts.choices import are_nested, stand_alone
from faithchain.prompts.input import Item, Prompt, PromptInput, Request, as_text, prompt_text
from faithchain.text.language import language_of

_DOCUMENT = "document"
_LEAD = "According to the text,"
_DOCUMENTS_LEAD = "According to the documents,"
_CHOICE_LEAD = f"{_LEAD} the answer is"
# The share of a choice's score without the text that is taken off. A half is the strength of
# context-aware decoding (Shi et al., 2023). With more, a choice that is merely unlikely wins.
_DISCOUNT = 0.5


class _Lead(AIMessage):
    """The reply's first words, written for the model, which then keeps to the text."""

    question: str


class CausalModel(LocalModel):
    """In the model's chat template if it has one, else in the paper's wording."""

    auto_class = AutoModelForCausalLM
    # On a CPU each further token of context costs more time than the reranker takes to drop it.
    focus = None if torch.accelerator.is_available() else 1024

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
        is_open = request == "answer" and not (inputs.item.options or inputs.is_social)
        if not (is_open and _has_defaults(inputs)):
            return chat.render(inputs, request)
        takes_a_lead = _takes_a_lead(inputs)
        prompt, lead = (
            chat.render(inputs, "answer after a lead" if takes_a_lead else "answer"),
            _LEAD,
        )
        if "documents" in self.tokenizer.chat_template:  # it was trained to answer from them
            document = ChatMessage(content=as_text(inputs.item.context), role=_DOCUMENT)
            prompt, lead = [document, *chat.conversation(inputs)], _DOCUMENTS_LEAD
        if not takes_a_lead:
            return prompt
        return [*prompt, _Lead(content=lead, question=as_text(inputs.item.question))]

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        return self.score_options(self.render(inputs, "verdict"), chat.VERDICTS, config)

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        """P(I don't know) comes from the listed options.

        The remainder is divided by how much the context raises each choice.
        """
        listed = yield from super().score_choices(inputs, config)
        needs_the_list = not stand_alone(inputs.item.question, inputs.item.options[:-1])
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
            item = Item(context, inputs.item.question)
            asked = chat.render(replace(inputs, item=item), "answer after a lead")
            with self._traced(text := self._input(asked) + _CHOICE_LEAD, config):
                scores.append(engine.score(text, replies))
        return [read - _DISCOUNT * recalled for read, recalled in zip(*scores, strict=True)]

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
        documents = [each for each in messages if getattr(each, "role", None) == _DOCUMENT]
        text: str = self.tokenizer.apply_chat_template(
            convert_to_openai_messages(messages[len(documents) :]),
            documents=[{"doc_id": 1, "text": each.text} for each in documents] or None,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return text

    def _pieces(self, prompt: Prompt) -> Iterator[str]:
        if not isinstance(lead := prompt[-1], _Lead):
            return self._decode(prompt, None)
        closed_book = self._input([HumanMessage(f"Question: {lead.question}")])
        pieces = self._decode(prompt, self.engine.away_from(closed_book + lead.text))
        return self._capitalised(pieces, closed_book)

    def _capitalised(self, pieces: Iterator[str], closed_book: str) -> Iterator[str]:
        """After the lead, a reply starts in lower case. The model tells a name, as "npm"."""
        opening = ""
        for piece in pieces:
            if len((opening := (opening + piece).lstrip()).split()) > 1:
                break
            yield ""
        spellings = [opening[:1].upper() + opening[1:], opening]
        if spellings[0] != opening:
            upper, lower = self._closed_book.score(closed_book, spellings)
            opening = spellings[lower > upper]
        yield opening
        yield from pieces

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


def _has_defaults(inputs: PromptInput) -> bool:
    """Whether the app has left the prompt's wording to us."""
    is_set = inputs.literal or inputs.instruction or inputs.demonstrations
    return inputs.style == "opinion+instruction" and not is_set


def _takes_a_lead(inputs: PromptInput) -> bool:
    """Not where the app has set the reply's form, or the user writes in another language."""
    return _has_defaults(inputs) and not inputs.system and language_of(inputs.item.question) == "en"
