"""Exact scoring: P(option | prompt) from a model in this process."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from faithchain.core import steps
from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import UsageError
from faithchain.core.files import digest
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.models.local.embedded.premise import select_premise
from faithchain.models.local.engine import Engine, shares
from faithchain.models.local.reranker import rerank
from faithchain.models.local.shared import shared_model
from faithchain.models.local.weights import load_tokenizer
from faithchain.models.protocols import SURE, OnPiece, Reply, Scores, Support, Window
from faithchain.prompts import support
from faithchain.prompts.choices import are_nested
from faithchain.prompts.input import Prompt, PromptInput, Request
from faithchain.text.sources import Sources

_ANSWER_TOKENS = 384
_PREMISE_TOKENS = 256


class LocalModel(ABC):
    """Runs the engine off the event loop, and reports each call to LangChain's callbacks."""

    method: ScoringMethod = "exact"
    lettered = False
    concurrency = 1
    auto_class: ClassVar[Any]
    focus: ClassVar[int | None]

    def __init__(self, name: str, config: Any, tokenizer: Any = None, model: Any = None) -> None:
        """Given no model, the one of this name loads on first use."""
        self.name = name
        # T5 has no limit of its own. Flan-T5 was tuned on up to 2,048 tokens.
        size = getattr(config.get_text_config(), "max_position_embeddings", None) or 2048
        self.window = Window(size, min(_ANSWER_TOKENS, size // 4), self.focus, self.count_tokens)
        self.tokenizer = load_tokenizer(name) if tokenizer is None else tokenizer
        self._given = model

    @property
    @abstractmethod
    def engine(self) -> Engine: ...

    @abstractmethod
    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt: ...

    @abstractmethod
    def _input(self, prompt: Prompt) -> str:
        """The prompt as the text to tokenise."""

    @abstractmethod
    def _pieces(self, prompt: Prompt) -> Iterator[str]:
        """Generate the reply, a piece for each token."""

    def identity(self) -> str:
        # A folder may be trained into again under the same name.
        saved = sorted(file.stat().st_mtime_ns for file in Path(self.name).glob("*.safetensors"))
        return digest(self.name, saved, self.window.answer_tokens)

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        return rerank(query, texts)

    def score_options(
        self, prompt: Prompt, options: Sequence[str], config: RunnableConfig
    ) -> Steps[Scores]:
        nested = are_nested(options)
        replies = [self._reply(option, ended=nested) for option in options]
        scores = yield from steps.compute(lambda: self._score(prompt, replies, config))
        return Scores.from_weights(shares(scores), sum(map(math.exp, scores)))

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        return self.score_options(self.render(inputs), inputs.item.options, config)

    def write(
        self, prompt: Prompt, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        pieces = self._write(prompt, config)
        written: list[str] = []
        if on_piece is None:
            written += yield from steps.compute(lambda: list(pieces))
        else:
            while (piece := (yield from steps.compute(lambda: next(pieces, None)))) is not None:
                written.append(piece)
                yield from on_piece(piece)
        return Reply("".join(written), is_cut=len(written) >= self.window.answer_tokens)

    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        """Ask about one sentence at a time. The citation is the premise's likeliest sentence."""
        found = []
        for earlier, sentence in pairwise([before, *sentences]):
            asked = question.queries[-1]
            pick = partial(select_premise, sources, sentence, asked, count_tokens=self.count_tokens)
            premise = yield from steps.compute(partial(pick, _PREMISE_TOKENS))
            prompt = support.render_one(question, premise, earlier, sentence)
            scores = yield from self.score_options(prompt, support.OPTIONS, config)
            assert scores.probabilities
            if (verdict := support.OPTIONS[scores.best]) == "Neither":
                found.append(Support("no fact"))
            elif verdict == "No" or not premise:
                found.append(Support("unsaid", is_sure=scores.probabilities[scores.best] >= SURE))
            else:
                cited = premise[Sources(premise).ranked(sentence, asked)[0]]
                found.append(Support("supported", answers=True, sources=[cited]))
        return found

    def _load(self) -> Any:
        return self._given or shared_model(self.auto_class, self.name)[0]

    def _reply(self, option: str, *, ended: bool) -> str:
        return f"{option}{self.tokenizer.eos_token}" if ended else option

    def _score(self, prompt: Prompt, replies: list[str], config: RunnableConfig) -> list[float]:
        text = self._input(prompt)
        with self._traced(text, config):
            return self.engine.score(text, replies)

    def _write(self, prompt: Prompt, config: RunnableConfig) -> Iterator[str]:
        with self._traced(self._input(prompt), config) as written:
            for piece in self._pieces(prompt):
                written.append(piece)
                yield piece

    @contextmanager
    def _traced(self, text: str, config: RunnableConfig) -> Iterator[list[str]]:
        """Report a call as a model run. What is put in the yielded list is its reply."""
        if (size := self.count_tokens(text)) + self.window.answer_tokens > self.window.size:
            raise UsageError(
                f"The prompt has {size:,} tokens, and {self.name} reads {self.window.size:,} "
                "with its reply. Use fewer demonstrations, or a model with a longer window."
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
