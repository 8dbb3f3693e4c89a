"""The opinion-based prompt of Zhou et al. (2023), as a LangChain prompt template."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableConfig
from pydantic import ConfigDict, Field

from faithchain.core import steps
from faithchain.core.parsing import parse_question
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.prompts import chat, paper
from faithchain.prompts.input import Item, PromptInput, Style, with_refusal
from faithchain.prompts.narrator import pick_narrator
from faithchain.prompts.phrases import REFUSAL, is_refusal

Demonstration = Mapping[str, Any]


class OpinionPromptValue(PromptValue):
    """One prompt in both renderings: text for a completion model, messages for a chat model."""

    text: str
    messages: list[BaseMessage]
    type: Literal["OpinionPromptValue"] = "OpinionPromptValue"

    @classmethod
    def get_lc_namespace(cls) -> list[str]:
        return ["faithchain", "prompts", "template"]

    def to_string(self) -> str:
        return self.text

    def to_messages(self) -> list[BaseMessage]:
        return self.messages


class OpinionPromptTemplate(BasePromptTemplate[str]):
    """Presents the context as what a narrator said, and asks for the narrator's opinion.

    It takes `context`, `question` (or `input`) and, optionally, `choices`.

    Example:
        ```python
        prompt = OpinionPromptTemplate()
        (prompt | llm).invoke({"context": "Bosco sang.", "question": "Who sang?"})
        ```
    """

    model_config = ConfigDict(extra="forbid")

    input_variables: list[str] = Field(default=["context", "question"])
    optional_variables: list[str] = Field(default=["choices", "chat_history"])
    input_types: dict[str, Any] = Field(
        default={"context": Any, "choices": list[str], "chat_history": Any}, exclude=True
    )

    style: Style = "opinion+instruction"
    """Which of the paper's five prompts to use."""
    narrator: str = Field(default="Bob", min_length=1)
    """Who says the context. Another name stands in where the text mentions this one."""
    instruction: str | None = None
    """Replaces the default instruction, in the styles that have one."""
    refusal: str = Field(default=REFUSAL, min_length=1)
    """The option that is added to the choices, and the text of a refusal."""
    system: str | None = None
    """Your own instructions, on tone or format."""
    example_selector: BaseExampleSelector | None = None
    """Picks the demonstrations for each question."""
    literal: bool = False
    """Give every model the paper's exact wording, to reproduce its results."""

    @classmethod
    def get_lc_namespace(cls) -> list[str]:
        return ["faithchain", "prompts", "template"]

    @property
    def _prompt_type(self) -> str:
        return "opinion"

    def invoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return super().invoke(_with_question(input), config, **kwargs)

    async def ainvoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return await super().ainvoke(_with_question(input), config, **kwargs)

    def format(self, **kwargs: Any) -> str:
        return self.format_prompt(**kwargs).to_string()

    async def aformat(self, **kwargs: Any) -> str:
        return (await self.aformat_prompt(**kwargs)).to_string()

    def format_messages(self, **kwargs: Any) -> list[BaseMessage]:
        return self.format_prompt(**kwargs).to_messages()

    def format_prompt(self, **kwargs: Any) -> PromptValue:
        return steps.run(self._format(kwargs))

    async def aformat_prompt(self, **kwargs: Any) -> PromptValue:
        return await steps.arun(self._format(kwargs))

    def parse_input(self, values: Any) -> Question:
        """Check an input, with the partial variables filled in."""
        if self.partial_variables and isinstance(values, Mapping):
            values = self._merge_partial_and_user_variables(**values)
        return parse_question(values)

    def select_examples(self, question: Question) -> Steps[Sequence[Demonstration]]:
        if self.example_selector is None:
            return []
        asked = {"question": question.text, "context": question.lay_out(question.passages)}
        examples: list[Demonstration] = yield from steps.call(
            self.example_selector, "select_examples", asked
        )
        return examples

    def build_input(
        self, question: Question, context: str, examples: Sequence[Demonstration] = ()
    ) -> PromptInput:
        """Gather all that a prompt for this question is made from."""
        item = Item(context, question.text, with_refusal(question.choices, self.refusal))
        demonstrations = [self._demonstration(example) for example in examples]
        texts = [
            text
            for shown in [item, *demonstrations]
            for text in [shown.context, shown.question, *shown.options]
        ]
        texts += [f"{each.question} {each.reply}" for each in question.history]
        return PromptInput(
            item=item,
            demonstrations=demonstrations,
            history=question.history,
            style=self.style,
            narrator=pick_narrator(self.narrator, [*texts, question.surroundings]),
            instruction=self.instruction,
            refusal=self.refusal,
            system=self.system,
            literal=self.literal,
        )

    def _demonstration(self, example: Demonstration) -> Item:
        answer = example.get("answer") or REFUSAL
        return Item(
            context=example["context"],
            question=example["question"],
            options=with_refusal(example.get("choices") or [], self.refusal),
            answer=self.refusal if is_refusal(answer, self.refusal) else answer,
        )

    def _format(self, values: dict[str, Any]) -> Steps[PromptValue]:
        question = self.parse_input(values)
        examples = yield from self.select_examples(question)
        inputs = self.build_input(question, question.lay_out(question.passages), examples)
        text = paper.render(inputs)
        messages = [HumanMessage(text)] if self.literal else chat.render(inputs, "answer or refuse")
        return OpinionPromptValue(text=text, messages=list(messages))


def _with_question(values: Any) -> Any:
    """LangChain's retrieval chains call the question `input`."""
    is_renamed = isinstance(values, dict) and "input" in values
    return {"question": values["input"], **values} if is_renamed else values
