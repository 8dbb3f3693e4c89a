"""An app's own prompt, with the instruction to follow the documents added.

There is no narrator here: the answer is in the app's voice, and needs no screening for one.
"""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompt_values import PromptValue, StringPromptValue
from langchain_core.prompts import BasePromptTemplate

from faithchain.core.errors import UsageError
from faithchain.prompts.chat import FOLLOW_THE_DOCUMENTS, extended
from faithchain.prompts.input import Prompt, PromptInput, as_text


def render(
    prompt: BasePromptTemplate[Any], inputs: PromptInput, variables: Mapping[str, Any]
) -> Prompt:
    question = as_text(inputs.item.question)
    values = {"question": question, "input": question, **variables}
    values |= {name: question for name, each in variables.items() if each == inputs.item.question}
    values[context_variable(prompt)] = as_text(inputs.item.context)
    value = _format(prompt, values)
    shown = [
        (f"{as_text(item.context)}\n\n{as_text(item.question)}", as_text(item.answer))
        for item in inputs.demonstrations
    ]
    if inputs.is_social:
        return value.text if isinstance(value, StringPromptValue) else value.to_messages()
    if isinstance(value, StringPromptValue):
        return "\n\n".join([FOLLOW_THE_DOCUMENTS, *map("\n".join, shown), value.text])
    messages = value.to_messages()
    system = messages[0] if isinstance(messages[0], SystemMessage) else None
    turns = [turn for asked, said in shown for turn in (HumanMessage(asked), AIMessage(said))]
    return [instruct(system), *turns, *messages[bool(system) :]]


def _format(prompt: BasePromptTemplate[Any], values: Mapping[str, Any]) -> PromptValue:
    # `invoke` would check this too, but it would also add a run to the trace for every trial fit.
    if missing := sorted({*prompt.input_variables} - values.keys()):
        raise UsageError(f"The prompt needs the variables {missing}. Add them to the input.")
    return prompt.format_prompt(**values)


def instruct(system: SystemMessage | None) -> SystemMessage:
    """Add the instruction to a system message: some providers take only one."""
    return extended(system, FOLLOW_THE_DOCUMENTS) if system else SystemMessage(FOLLOW_THE_DOCUMENTS)


def with_context_variable(prompt: BasePromptTemplate[Any], name: str) -> BasePromptTemplate[Any]:
    metadata = {**(prompt.metadata or {}), "document_variable_name": name}
    return prompt.model_copy(update={"metadata": metadata})


def context_variable(prompt: BasePromptTemplate[Any]) -> str:
    """The variable that takes the documents: `context`, unless an adapter has noted another."""
    return str((prompt.metadata or {}).get("document_variable_name", "context"))
