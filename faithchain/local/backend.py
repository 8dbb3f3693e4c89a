"""Exact scoring: P(option | prompt) from a model in this process."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from jinja2 import TemplateError
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from faithchain import steps
from faithchain.answer import Method
from faithchain.backends.base import Backend, Pick, Verdict, prompt_text
from faithchain.errors import UsageError
from faithchain.files import digest
from faithchain.local.causal import CausalEngine
from faithchain.local.engine import Engine
from faithchain.local.reranker import rerank
from faithchain.local.seq2seq import Seq2SeqEngine
from faithchain.local.shared import shared_model
from faithchain.local.vocabulary import check_readable, restore_characters
from faithchain.local.weights import load_config, load_tokenizer
from faithchain.prompts import flan, paper
from faithchain.prompts.scene import Prompt, Scene, Task
from faithchain.steps import Steps


def from_name(name: str) -> Backend:
    """Open a Hugging Face id or folder. Its weights load on first use."""
    config = load_config(name)
    auto_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    return _open(name, config, load_tokenizer(name), lambda: shared_model(auto_class, name)[0])


def from_objects(model: Any, tokenizer: Any) -> Backend:
    return _open(model.name_or_path, model.config, tokenizer, lambda: model)


def _open(name: str, config: Any, tokenizer: Any, load: Callable[[], Any]) -> Backend:
    kind = Seq2SeqBackend if config.is_encoder_decoder else CausalBackend
    return kind(name, config, tokenizer, load)


class LocalBackend(Backend):
    """Runs the engine off the event loop, and reports each call to LangChain's callbacks."""

    method: ClassVar[Method] = "exact"
    lettered: ClassVar[bool] = False
    concurrency: ClassVar[int] = 1

    def __init__(self, name: str, config: Any, tokenizer: Any, load: Callable[[], Any]) -> None:
        self.name = name
        # T5 has no limit of its own. Flan-T5 was tuned on up to 2,048 tokens.
        self.window = getattr(config.get_text_config(), "max_position_embeddings", None) or 2048
        self.answer_tokens = min(256, self.window // 4)
        self.tokenizer = tokenizer
        self._load = load

    @property
    @abstractmethod
    def engine(self) -> Engine: ...

    @abstractmethod
    def _input(self, prompt: Prompt) -> str:
        """The prompt as the text to tokenise."""

    @abstractmethod
    def _pieces(self, text: str) -> Iterator[str]:
        """Generate the reply."""

    def identity(self) -> str:
        # A folder may be trained into again under the same name.
        saved = sorted(file.stat().st_mtime_ns for file in Path(self.name).glob("*.safetensors"))
        return digest(self.name, saved, self.answer_tokens)

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        return rerank(query, texts)

    def pick(self, prompt: Prompt, options: Sequence[str], config: RunnableConfig) -> Steps[Pick]:
        # Without an end, "Paris" could never score below "Paris, Texas".
        nested = any(a != b and b.startswith(a) for a in options for b in options)
        replies = [self._reply(option, ended=nested) for option in options]
        scores = yield from steps.compute(lambda: self._score(prompt, replies, config))
        best = max(scores)
        weights = [math.exp(score - best) for score in scores]
        return Pick.from_weights(weights, sum(map(math.exp, scores)))

    def write(self, prompt: Prompt, config: RunnableConfig, *, stream: bool = False) -> Steps[str]:
        pieces = self._write(prompt, config)
        if not stream:
            return (yield from steps.compute(lambda: "".join(pieces)))
        reply = ""
        while (piece := (yield from steps.compute(lambda: next(pieces, None)))) is not None:
            reply += piece
            yield piece
        return reply

    def _reply(self, option: str, *, ended: bool) -> str:
        return f"{option}{self.tokenizer.eos_token}" if ended else option

    def _score(self, prompt: Prompt, replies: list[str], config: RunnableConfig) -> list[float]:
        text = self._input(prompt)
        with self._traced(text, config):
            return self.engine.score(text, replies)

    def _write(self, prompt: Prompt, config: RunnableConfig) -> Iterator[str]:
        text = self._input(prompt)
        with self._traced(text, config) as written:
            for piece in self._pieces(text):
                written.append(piece)
                yield piece

    @contextmanager
    def _traced(self, text: str, config: RunnableConfig) -> Iterator[list[str]]:
        """Report a call as a model run. What is put in the yielded list is its reply."""
        if (size := self.count_tokens(text)) + self.answer_tokens > self.window:
            raise UsageError(
                f"The prompt has {size:,} tokens, and {self.name} reads {self.window:,} with its "
                "reply. Use fewer demonstrations, or a model with a longer window."
            )
        manager = get_callback_manager_for_config(config)
        (run,) = manager.on_llm_start({"name": self.name}, [text], name=self.name)
        written: list[str] = []
        try:
            yield written
        except BaseException as error:
            run.on_llm_error(error)
            raise
        reply = "".join(written)
        output = self.count_tokens(reply)
        usage = {"input_tokens": size, "output_tokens": output, "total_tokens": size + output}
        message = AIMessage(
            reply, usage_metadata=usage, response_metadata={"model_name": self.name}
        )
        run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=message)]]))


class Seq2SeqBackend(LocalBackend):
    """Flan-T5 and its kin, whose verdict is the probability of the reply "unanswerable"."""

    focus = 384

    @cached_property
    def engine(self) -> Seq2SeqEngine:
        return Seq2SeqEngine(self._load(), self.tokenizer)

    def render(self, scene: Scene, task: Task = "answer") -> Prompt:
        check_readable(self.tokenizer, self.name, scene.turn.question)
        return (
            paper.render(scene) if scene.literal and task == "answer" else flan.render(scene, task)
        )

    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        prompt = self.render(scene, "verdict")
        (score,) = yield from steps.compute(
            lambda: self._score(prompt, [flan.UNANSWERABLE], config)
        )
        return Verdict(p_no=math.exp(score))

    def _input(self, prompt: Prompt) -> str:
        return prompt_text(prompt)

    def _pieces(self, text: str) -> Iterator[str]:
        tokens = list(self.engine.generate(text, self.answer_tokens))
        if f'"{flan.UNANSWERABLE}"' in text and tokens == self.engine.encode_reply(
            flan.UNANSWERABLE
        ):
            # The decision to answer is already made, so take the best answer there is.
            tokens = list(self.engine.generate(text, self.answer_tokens, avoid_first=tokens[0]))
        yield restore_characters(self.tokenizer, tokens, text)


class CausalBackend(LocalBackend):
    """Decoder-only models: in their chat template if they have one, else in the paper's wording."""

    # On a CPU each further token of context costs more time than the reranker takes to drop it.
    focus = None if torch.accelerator.is_available() else 1024

    @cached_property
    def engine(self) -> CausalEngine:
        return CausalEngine(self._load(), self.tokenizer)

    def render(self, scene: Scene, task: Task = "answer") -> Prompt:
        if self.tokenizer.chat_template:
            return super().render(scene, task)
        return paper.render(scene, task)

    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        pick = yield from self.pick(self.render(scene, "verdict"), ["Yes", "No"], config)
        assert pick.probabilities
        return Verdict(p_no=pick.probabilities[1], mass=pick.mass)

    def _reply(self, option: str, *, ended: bool) -> str:
        if self.tokenizer.chat_template:
            return super()._reply(option, ended=ended)
        return f" {option}" + "\n" * ended

    def _input(self, prompt: Prompt) -> str:
        if not self.tokenizer.chat_template:
            return prompt_text(prompt)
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

    def _pieces(self, text: str) -> Iterator[str]:
        tokens, said = [], ""
        for token in self.engine.generate(text, self.answer_tokens):
            tokens.append(token)
            # A character can span tokens, and shows as U+FFFD until it is whole.
            reply = self.tokenizer.decode(tokens, skip_special_tokens=True).rstrip("\ufffd")
            # A model with no chat template would go on to invent the next question.
            line = None if self.tokenizer.chat_template else re.match(r"\s*\S.*(?=\n)", reply)
            yield (line[0] if line else reply)[len(said) :]
            if line:
                return
            said = reply
