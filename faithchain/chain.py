"""The Runnable that answers from its context, or abstains."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_config_list

from faithchain import steps
from faithchain.abstention.calibration import Calibration, Target, find_calibration
from faithchain.abstention.judge import Judge
from faithchain.abstention.policy import OnAbstain, check_policy
from faithchain.answer import Answer
from faithchain.backends import ModelLike, open_backend
from faithchain.errors import UsageError
from faithchain.prompts.app import context_variable
from faithchain.prompts.template import OpinionPromptTemplate
from faithchain.question import Question
from faithchain.reader import Reader
from faithchain.steps import Steps

if TYPE_CHECKING:
    from faithchain.abstention.synthetic import Documents
    from faithchain.examples import Examples


class AbstainingQAChain(Runnable[Mapping[str, Any], Answer]):
    """Answers a question from its context, even against the model's memory, or abstains.

    The input has `question` (or `input`), `context`, and optionally `choices` and `chat_history`.
    `stream` yields the `Answer` as it grows, and its last item is what `invoke` returns.

    Args:
        llm: A LangChain model, "provider:model", or a Hugging Face id or folder to run in
            process. Without one, the embedded default runs.
        prompt: An `OpinionPromptTemplate`, or your app's own prompt for writing the answer.
        example_selector: Picks demonstrations for each question.
        threshold: Abstain when `p_idk` is above this. Without it, the calibration's applies.
        calibration: A `Calibration` or its file. Without one, a shipped one is used if it matches.
        refusal: The wording of a refusal.
        on_abstain: "refuse", "raise" an `AbstainedError`, "record" the abstention but answer
            anyway, or a Runnable that answers instead.

    Example:
        ```python
        chain = AbstainingQAChain("openai:gpt-4.1-mini")
        answer = chain.invoke({"question": "Who sang?", "context": "Bosco sang."})
        ```
    """

    def __init__(
        self,
        llm: ModelLike = None,
        *,
        prompt: BasePromptTemplate[Any] | None = None,
        example_selector: BaseExampleSelector | None = None,
        threshold: float | None = None,
        calibration: Calibration | str | os.PathLike[str] | None = None,
        refusal: str | None = None,
        on_abstain: OnAbstain = "refuse",
    ) -> None:
        check_policy(on_abstain)
        template, app_prompt = _split_prompt(prompt, example_selector, refusal)
        backend = open_backend(llm)
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"'threshold' is a probability, from 0 to 1. Got {threshold!r}.")
        if threshold is not None and backend.method == "text":
            raise UsageError(
                f"{backend.name} gives no probabilities, so 'threshold' cannot be applied. "
                "Leave it out, or use a model with log-probabilities."
            )
        calibration = find_calibration(calibration, Target.of(backend, template))
        self.reader = Reader(backend, template, Judge(backend, calibration, threshold), app_prompt)
        self.on_abstain = on_abstain
        self._llm = llm
        self._options: dict[str, Any] = {
            "prompt": prompt,
            "example_selector": example_selector,
            "threshold": threshold,
            "calibration": calibration,
            "refusal": refusal,
            "on_abstain": on_abstain,
        }

    def _answer(self, values: Any, config: RunnableConfig, *, stream: bool) -> Steps[Answer]:
        reader = self.reader
        if reader.backend.configurable and config.get("configurable"):
            reader = AbstainingQAChain(open_backend(self._llm, config), **self._options).reader
        question = self._read(values)
        return (yield from reader.answer(question, config, self.on_abstain, stream=stream))

    def _read(self, values: Any) -> Question:
        return self.reader.template.read(values)

    def invoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Answer:
        def run(values: Any, run_manager: Any, config: RunnableConfig) -> Answer:
            return steps.run(self._answer(values, config, stream=False))

        return self._call_with_config(run, input, config)

    async def ainvoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Answer:
        async def run(values: Any, run_manager: Any, config: RunnableConfig) -> Answer:
            return await steps.arun(self._answer(values, config, stream=False))

        return await self._acall_with_config(run, input, config)

    def stream(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Answer]:
        def run(_: Any, run_manager: Any, config: RunnableConfig) -> Iterator[Answer]:
            return steps.iterate(steps.then_result(self._answer(input, config, stream=True)))

        return self._transform_stream_with_config(iter([input]), run, config)

    async def astream(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Answer]:
        def run(_: Any, run_manager: Any, config: RunnableConfig) -> AsyncIterator[Answer]:
            return steps.aiterate(steps.then_result(self._answer(input, config, stream=True)))

        async def inputs() -> AsyncIterator[Mapping[str, Any]]:
            yield input

        async for answer in self._atransform_stream_with_config(inputs(), run, config):
            yield answer

    def batch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Answer]:
        return super().batch(inputs, self._with_concurrency(config, len(inputs)), **kwargs)

    async def abatch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Answer]:
        return await super().abatch(inputs, self._with_concurrency(config, len(inputs)), **kwargs)

    def _with_concurrency(
        self, config: RunnableConfig | Sequence[RunnableConfig] | None, count: int
    ) -> list[RunnableConfig]:
        # LangChain's default goes by the number of cores, which suits neither kind of model.
        default = self.reader.backend.concurrency
        return [
            {**each, "max_concurrency": each.get("max_concurrency") or default}
            for each in get_config_list(config, count)
        ]

    def calibrate(
        self,
        examples: "Examples | None" = None,
        *,
        documents: "Documents | None" = None,
        max_error: float | None = None,
    ) -> Calibration:
        """Fit `p_idk` to this model, use the result from now on, and return it for saving.

        Args:
            examples: Your labelled examples, as dicts or as a JSONL or CSV file.
            documents: A folder or a list of documents, to write questions from. With neither
                argument, a small bundled set is used.
            max_error: With `examples`, pick the threshold that answers the most while at most
                this share of the answers given is wrong, with 90% confidence.
        """
        from faithchain.abstention.fitting import calibrate

        calibration = calibrate(self.reader, examples, documents, max_error)
        threshold = None if calibration.bound else self._options["threshold"]
        self._options |= {"calibration": calibration, "threshold": threshold}
        self.reader = self.reader.with_calibration(calibration, threshold)
        return calibration

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the settings alone: a model in process travels as its name."""
        in_process = self.reader.backend.method == "exact"
        llm = self.reader.backend.name if in_process else self._llm
        state = {key: value for key, value in vars(self).items() if key not in {"reader", "_llm"}}
        return partial(type(self), llm, **self._options), (), state


def _split_prompt(
    prompt: BasePromptTemplate[Any] | None,
    example_selector: BaseExampleSelector | None,
    refusal: str | None,
) -> tuple[OpinionPromptTemplate, BasePromptTemplate[Any] | None]:
    """Return the template that the decision is made with, and the app's own prompt if any."""
    changes = {"example_selector": example_selector, "refusal": refusal}
    changes = {name: value for name, value in changes.items() if value is not None}
    if prompt is None or isinstance(prompt, OpinionPromptTemplate):
        return (prompt or OpinionPromptTemplate()).model_copy(update=changes), None
    if not isinstance(prompt, BasePromptTemplate):
        raise UsageError(f"'prompt' must be a LangChain prompt template, not {prompt!r:.60}.")
    if (variable := context_variable(prompt)) not in prompt.input_variables:
        raise UsageError(
            f"The prompt needs a {{{variable}}} for the documents. It has {prompt.input_variables}."
        )
    return OpinionPromptTemplate().model_copy(update=changes), prompt
