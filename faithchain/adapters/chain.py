"""The Runnable that answers from its context, or abstains."""

import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_config_list

from faithchain.answering.abstention import OnAbstain, check_policies
from faithchain.answering.draft import OnUnsupported
from faithchain.answering.pipeline import Pipeline
from faithchain.core import steps
from faithchain.core.answer import Answer
from faithchain.core.errors import UsageError
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.judging.answerability import Judge
from faithchain.judging.calibration import Calibration, Target, find_calibration
from faithchain.models import ModelLike, open_judge, open_model
from faithchain.models.protocols import Server
from faithchain.prompts.app import context_variable
from faithchain.prompts.template import OpinionPromptTemplate

if TYPE_CHECKING:
    from faithchain.demonstrations.examples import Examples
    from faithchain.fitting.synthetic import Documents


class AbstainingQAChain(Runnable[Mapping[str, Any], Answer]):
    """Answers a question from its context, even against the model's memory, or abstains.

    The input has `question` (or `input`), `context`, and optionally `choices` and `chat_history`.
    `stream` yields the `Answer` as each sentence is checked. The last is what `invoke` returns.

    Args:
        llm: A LangChain model, "provider:model", or a Hugging Face id or folder to run in
            process. Without one, the embedded default runs.
        judge: Decides whether the context answers, and checks each sentence that is written.
            "local" for the embedded judge, or whatever `llm` takes. Without one, a server judges
            for itself, and a model in process gets the embedded judge.
        prompt: An `OpinionPromptTemplate`, or your app's own prompt for writing the answer.
        example_selector: Picks demonstrations for each question.
        threshold: Abstain when `p_idk` is above this. Without it, the calibration's applies.
        calibration: A `Calibration` or its file. Without one, a shipped one is used if it matches.
        refusal: The wording of a refusal.
        on_abstain: "refuse", "raise" an `AbstainedError`, "record" the abstention but answer
            anyway, or a Runnable that answers instead.
        on_unsupported: "withhold" a sentence that the context surely does not support, or only
            "record" it in `Answer.claims`.

    Example:
        ```python
        chain = AbstainingQAChain("openai:gpt-4.1-mini")
        answer = chain.invoke({"question": "Who sang?", "context": "Bosco sang."})
        ```
    """

    _parse: Callable[[str], Any] | None = None

    def __init__(
        self,
        llm: ModelLike = None,
        *,
        judge: ModelLike = None,
        prompt: BasePromptTemplate[Any] | None = None,
        example_selector: BaseExampleSelector | None = None,
        threshold: float | None = None,
        calibration: Calibration | str | os.PathLike[str] | None = None,
        refusal: str | None = None,
        on_abstain: OnAbstain = "refuse",
        on_unsupported: OnUnsupported = "withhold",
    ) -> None:
        check_policies(on_abstain, on_unsupported)
        template, app_prompt = _split_prompt(prompt, example_selector, refusal)
        writer = open_model(llm)
        judge_model = open_judge(judge, writer)
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"'threshold' is a probability, from 0 to 1. Got {threshold!r}.")
        calibration = find_calibration(calibration, Target.of(judge_model, template))
        self.pipeline = Pipeline(
            writer,
            Judge(judge_model, calibration, threshold),
            template,
            app_prompt,
            on_abstain,
            on_unsupported,
        )
        self.pipeline.judge.check_method()
        self._llm = llm
        self._options: dict[str, Any] = {
            "judge": judge,
            "prompt": prompt,
            "example_selector": example_selector,
            "threshold": threshold,
            "calibration": calibration,
            "refusal": refusal,
            "on_abstain": on_abstain,
            "on_unsupported": on_unsupported,
        }

    def _answer(self, values: Any, config: RunnableConfig, *, stream: bool) -> Steps[Answer]:
        pipeline = self._configured(config) if config.get("configurable") else self.pipeline
        pipeline = replace(pipeline, parse=self._parse) if self._parse else pipeline
        return (yield from pipeline.answer(self._parse_input(values), config, stream=stream))

    def _parse_input(self, values: Any) -> Question:
        return self.pipeline.template.parse_input(values)

    def _configured(self, config: RunnableConfig) -> Pipeline:
        """The pipeline for the models that this call's config picks."""
        models = self.pipeline.writer, self.pipeline.judge.model
        picked = [isinstance(model, Server) and model.configurable for model in models]
        if not any(picked):
            return self.pipeline
        writer = open_model(self._llm, config) if picked[0] else models[0]
        judge = self._options["judge"]
        options: dict[str, Any] = self._options | {
            "judge": open_model(judge, config) if judge and picked[1] else judge
        }
        return AbstainingQAChain(writer, **options).pipeline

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
        default = self.pipeline.writer.concurrency
        return [
            {**each, "max_concurrency": each.get("max_concurrency") or default}
            for each in get_config_list(config, count)
        ]

    def calibrate(
        self,
        examples: Examples | None = None,
        *,
        documents: Documents | None = None,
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
        from faithchain.fitting.calibrating import calibrate, with_calibration

        calibration = calibrate(self.pipeline, examples, documents, max_error)
        threshold = None if calibration.bound else self._options["threshold"]
        self._options |= {"calibration": calibration, "threshold": threshold}
        self.pipeline = with_calibration(self.pipeline, calibration, threshold)
        return calibration

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the settings alone: a model in process travels as its name."""
        writer, judge = self.pipeline.writer, self.pipeline.judge.model
        llm = self._llm if isinstance(writer, Server) else writer.name
        options = self._options
        if options["judge"] is not None and not isinstance(judge, Server):
            options = options | {"judge": judge.name}
        rebuilt = {"pipeline", "_llm", "_options"}
        state = {key: value for key, value in vars(self).items() if key not in rebuilt}
        return partial(type(self), llm, **options), (), state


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
