"""An app's own prompt or agent, with the paper's framing added to its instructions and tone."""

from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompt_values import PromptValue, StringPromptValue
from langchain_core.prompts import BasePromptTemplate

from faithchain.core.errors import UsageError
from faithchain.core.question import Question
from faithchain.prompts.chat import HOW_TO_ANSWER, extended
from faithchain.prompts.input import Item, Prompt, PromptInput, as_text


def render(prompt: BasePromptTemplate[Any], inputs: PromptInput, question: Question) -> Prompt:
    narrator = inputs.narrator if inputs.can_hide_narrator else None

    def context(item: Item) -> str:
        return inputs.framed(item) if narrator else as_text(item.context)

    value = _format(prompt, question, inputs.asked(inputs.item), context(inputs.item))
    shown = [
        (f"{context(item)}\n\n{inputs.asked(item)}", as_text(item.answer))
        for item in inputs.demonstrations
    ]
    if inputs.is_social:
        return value.text if isinstance(value, StringPromptValue) else value.to_messages()
    if isinstance(value, StringPromptValue):
        return "\n\n".join([_instruction(narrator), *map("\n".join, shown), value.text])
    messages = value.to_messages()
    system = messages[0] if isinstance(messages[0], SystemMessage) else None
    turns = [turn for asked, said in shown for turn in (HumanMessage(asked), AIMessage(said))]
    return [instruct(system, narrator), *turns, *messages[bool(system) :]]


def own_words(prompt: BasePromptTemplate[Any], question: Question) -> str:
    """All that the app puts around the context and the question."""
    return _format(prompt, question, "", "").to_string()


def _format(
    prompt: BasePromptTemplate[Any], question: Question, asked: str, context: str
) -> PromptValue:
    values = {"question": asked, "input": asked, **question.variables}
    values |= {name: asked for name, each in question.variables.items() if each == question.text}
    values[context_variable(prompt)] = context
    # `invoke` would check this too, but it would also add a run to the trace for every trial fit.
    if missing := sorted({*prompt.input_variables} - values.keys()):
        raise UsageError(f"The prompt needs the variables {missing}. Add them to the input.")
    return prompt.format_prompt(**values)


def instruct(system: SystemMessage | None, narrator: str | None) -> SystemMessage:
    """Add the instruction to a system message: some providers take only one."""
    instruction = _instruction(narrator)
    return extended(system, instruction) if system else SystemMessage(instruction)


def _instruction(narrator: str | None) -> str:
    source = f"what {narrator} said" if narrator else "the documents given"
    naming = f"{narrator}'s words are the documents: never mention {narrator}. " * bool(narrator)
    return (
        f"Take facts only from {source}, even where you remember otherwise. {naming}"
        f"Earlier answers in the conversation are not documents. {HOW_TO_ANSWER}"
    )


def with_context_variable(prompt: BasePromptTemplate[Any], name: str) -> BasePromptTemplate[Any]:
    metadata = {**(prompt.metadata or {}), "document_variable_name": name}
    return prompt.model_copy(update={"metadata": metadata})


def context_variable(prompt: BasePromptTemplate[Any]) -> str:
    """The variable that takes the documents: `context`, unless an adapter has noted another."""
    return str((prompt.metadata or {}).get("document_variable_name", "context"))
