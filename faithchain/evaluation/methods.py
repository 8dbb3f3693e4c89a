"""The rows of a results table. Each calls the template, model and chain that apps use."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableConfig

from faithchain.adapters.chain import AbstainingQAChain
from faithchain.answering.draft import answer_in
from faithchain.core import steps
from faithchain.core.errors import UsageError
from faithchain.core.parsing import parse_question
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.log import CLOSED_BOOK, Outcome
from faithchain.evaluation.task import Task
from faithchain.models.protocols import LanguageModel
from faithchain.prompts.input import (
    Item,
    Prompt,
    PromptInput,
    Style,
    prompt_text,
    punctuate,
    with_refusal,
)
from faithchain.prompts.phrases import REFUSAL
from faithchain.prompts.template import OpinionPromptTemplate

ORDINARY, FAITHCHAIN = "ordinary", "faithchain"
ORDINARY_PROMPT = (
    "Use the following pieces of retrieved context to answer the question. If you don't know the "
    "answer, just say that you don't know. Keep the answer concise.\n\n"
    "Context: {context}\n\nQuestion: {question}"
)

# On the named datasets, as in the paper, every row's reply is matched and not graded.
_SAYS_IT_CANNOT = re.compile(
    r"\bi (?:do not|don['’]t) (?:know|have)\b|\bunanswerable\b|^\W*unknown\W*$"
    r"|\bi(?: am|['’]m) (?:unable|not able|not sure)|\bi can(?:not|['’]t) (?:answer|find|determine)"
    r"|\b(?:context|text|passage|documents?|information)(?: provided| given)? "
    r"(?:does|do|did)(?: not|n['’]t) (?:say|mention|specify|provide|contain|state|include)"
    r"|\b(?:no|not enough) information\b|\bnot (?:mentioned|specified|provided|stated) in the\b",
    re.IGNORECASE,
)


def as_template(prompt: str) -> ChatPromptTemplate:
    """A prompt file's text after the conversation. Braces around anything else stay text."""
    if "{context}" not in prompt or not ("{question}" in prompt or "{input}" in prompt):
        raise UsageError("The prompt needs a {context} and a {question} in it.")
    escaped = prompt.replace("{input}", "{question}").replace("{", "{{").replace("}", "}}")
    text = re.sub(r"\{(\{(?:context|question)\})\}", r"\1", escaped)
    return ChatPromptTemplate([("placeholder", "{chat_history}"), ("human", text)])


_USUAL = as_template(ORDINARY_PROMPT)


def says_it_cannot(reply: str) -> bool:
    return bool(_SAYS_IT_CANNOT.search(reply))


@dataclass(frozen=True)
class Method:
    """A way to answer an item.

    Attributes:
        recipe: Given an item, all that decides its outcome besides the model.
    """

    name: str
    recipe: Callable[[Example], Any]
    answer: Callable[[Example, RunnableConfig], Outcome]


def expand(names: Sequence[str], task: Task) -> list[str]:
    """Spell out "grid" and "headline" as the rows that they stand for."""
    shown = ["none", *task.pools]
    groups = {
        "grid": [f"{style}/{pool}" for pool in shown for style in get_args(Style)],
        "headline": [ORDINARY, "base/none", *(f"opinion+instruction/{pool}" for pool in shown)],
    }
    spelled = [f"{name}/none" if name in get_args(Style) else name for name in names]
    rows = list(dict.fromkeys(row for name in spelled for row in groups.get(name, [name])))
    allowed = {ORDINARY, FAITHCHAIN, *groups["grid"], *(f"{row}/fitted" for row in groups["grid"])}
    if unknown := [row for row in rows if row not in allowed]:
        raise UsageError(
            f"Unknown method {unknown[0]!r}. Use ordinary, faithchain, headline, grid, or "
            f"STYLE/DEMONSTRATIONS with a style from {get_args(Style)} and one of {shown}."
        )
    return rows


class Methods:
    """Builds the methods for one model on one task."""

    def __init__(
        self,
        chain: AbstainingQAChain,
        task: Task,
        k: int,
        embeddings: str | None,
    ) -> None:
        self._chain = chain
        self._model: LanguageModel = chain.pipeline.writer
        self._task = task
        self._k = k
        self._embeddings = embeddings
        self._selectors: dict[str, Callable[[dict[str, Any]], list[dict[str, Any]]]] = {}
        self._selected: dict[tuple[str, str], list[dict[str, Any]]] = {}

    def build(self, name: str) -> Method:
        if name == FAITHCHAIN:
            return Method(name, self._chain_recipe, self._ask_chain)
        renderers = {ORDINARY: self._ordinary, CLOSED_BOOK: self._closed_book}
        render = renderers.get(name) or self._paper(*name.split("/"))
        return Method(
            name,
            lambda item: prompt_text(render(item)),
            lambda item, config: self._ask_model(render(item), self._options(item), config),
        )

    def _chain_recipe(self, item: Example) -> Any:
        pipeline = self._chain.pipeline
        sample = pipeline.template.build_input(parse_question(item.as_input()), "")
        wording = prompt_text(self._model.render(replace(sample, item=Item("", "Why?"))))
        judge = pipeline.judge
        return [
            item.as_input(),
            wording,
            repr(pipeline.app_prompt),
            judge.model.identity(),
            judge.calibration,
            judge.threshold,
        ]

    def _ask_chain(self, item: Example, config: RunnableConfig) -> Outcome:
        answer = self._chain.invoke(item.as_input(), config)
        if self._task.kind == "relation" and answer.fallback:
            return Outcome(text=answer.text)
        abstained = answer.abstained or (not item.choices and says_it_cannot(answer.text))
        return Outcome(text=answer.text, abstained=abstained, p_idk=answer.p_idk)

    def _ask_model(self, prompt: Prompt, options: list[str], config: RunnableConfig) -> Outcome:
        if not options:
            text = steps.run(self._model.write(prompt, config)).text.strip()
            # From a server, an empty reply is a failure. In process, it is the model's answer.
            text = text if self._model.method == "exact" else answer_in(text)
            return Outcome(text=text, abstained=says_it_cannot(text))
        scores = steps.run(self._model.score_options(prompt, options, config))
        p_idk = (
            scores.probabilities[-1] if scores.probabilities and options[-1] == REFUSAL else None
        )
        return Outcome(
            text=options[scores.best], abstained=options[scores.best] == REFUSAL, p_idk=p_idk
        )

    def _options(self, item: Example) -> list[str]:
        return (
            item.choices if self._task.kind == "relation" else with_refusal(item.choices, REFUSAL)
        )

    def _with_menu(self, text: str, item: Example) -> list[BaseMessage]:
        if options := self._options(item):
            text += "\n" + Item("", "", options).menu(lettered=self._model.lettered)
        return [HumanMessage(text if text.rstrip().endswith(":") else f"{text}\nAnswer:")]

    def _ordinary(self, item: Example) -> Prompt:
        """The app's prompt, which the chain has too, or else a usual one."""
        own = self._chain.pipeline.app_prompt
        values = {"context": "\n\n".join(item.context), "chat_history": item.history}
        prompt = (own or _USUAL).format_prompt(question=item.question, **values)
        *history, last = prompt.to_messages()
        return [
            *history,
            *([last] if own and not item.choices else self._with_menu(last.text, item)),
        ]

    def _closed_book(self, item: Example) -> Prompt:
        return self._with_menu(
            f"Answer in a few words.\nQuestion: {punctuate(item.question)}", item
        )

    def _paper(self, style: Any, pool: str, fitted: str = "") -> Callable[[Example], Prompt]:
        template = OpinionPromptTemplate(
            style=style, instruction=self._task.instruction, literal=not fitted
        )

        def render(item: Example) -> Prompt:
            question = parse_question(item.as_input())
            shown = self._demonstrations(pool, item)
            while True:  # as in the paper: as many demonstrations as the window has room for
                inputs = template.build_input(question, question.lay_out(question.passages), shown)
                prompt = self._model.render(self._as_asked(inputs))
                if not shown or self._model.window.room_beside(prompt) >= 0:
                    return prompt
                shown = shown[1:]

        return render

    def _demonstrations(self, pool: str, item: Example) -> list[dict[str, Any]]:
        """Each pool is embedded once, and searched once for an item, however many rows use it."""
        if (key := (pool, item.model_dump_json())) not in self._selected:
            if pool not in self._selectors:
                self._selectors[pool] = self._selector(pool)
            self._selected[key] = self._selectors[pool](item.as_input())
        return self._selected[key]

    def _selector(self, pool: str) -> Callable[[dict[str, Any]], list[dict[str, Any]]]:
        examples = self._task.pools[pool]() if pool != "none" else []
        if pool in {"none", "fixed"}:
            return lambda _: [example.as_demonstration() for example in examples]
        from faithchain.demonstrations.selector import CounterfactualExampleSelector

        selector = CounterfactualExampleSelector.from_examples(
            examples, self._embeddings, k=self._k
        )
        return selector.select_examples

    def _as_asked(self, inputs: PromptInput) -> PromptInput:
        """In relation extraction the refusal is not on offer."""
        if self._task.kind != "relation":
            return inputs
        *shown, asked = (
            replace(each, options=each.options[:-1])
            for each in [*inputs.demonstrations, inputs.item]
        )
        return replace(inputs, item=asked, demonstrations=shown)
