"""Examples from unlabelled documents: a question for a passage, asked with and without it."""

import heapq
import os
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.messages import HumanMessage

from faithchain.answering.pipeline import Pipeline
from faithchain.core import steps
from faithchain.core.errors import UnwritableError, UsageError
from faithchain.core.progress import map_concurrently
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.demonstrations.examples import Example
from faithchain.documents.files import load_all
from faithchain.documents.sections import chunk_document, for_reading
from faithchain.judging.decision import Decision
from faithchain.models.protocols import Writer
from faithchain.prompts.input import as_text
from faithchain.text.reasoning import strip_reasoning
from faithchain.text.words import share_found, terms

type Documents = str | os.PathLike[str] | Sequence[os.PathLike[str] | Document | str]

_QUESTIONS = 60
_NEIGHBOURS = 3
_LEAST_TERMS = 8
_QUESTION_CHARACTERS = 300
_WRITE_A_QUESTION = "Write one specific question that the text above answers."


def write_examples(pipeline: Pipeline, documents: Documents) -> list[Example]:
    vocabulary = {text: terms(text) for text in passages_of(documents)}
    rich = [text for text, words in vocabulary.items() if len(words) >= _LEAST_TERMS]
    if len(rich) < 10:
        raise UsageError(
            f"Calibrating takes 10 passages or more. These documents have {len(rich)}."
        )

    def pair(source: str) -> list[Example]:
        try:
            question, answer = _question_about(pipeline, source)
        except UnwritableError:  # such as a passage of code
            return []
        asked, told = terms(question), terms(answer) - terms(question)
        if len(asked) < 2 or not told or share_found(told, vocabulary[source]) < 0.5:
            return []
        # Every passage that may hold the answer is withheld, not only the source.
        others = [text for text, words in vocabulary.items() if share_found(told, words) < 0.5]
        near = heapq.nlargest(
            _NEIGHBOURS + 1, others, key=lambda text: len(asked & vocabulary[text])
        )
        return [
            Example(question=question, context=sorted([source, *near[1:]]), answers=[answer]),
            Example(question=question, context=near, answers=[]),
        ]

    sources = random.Random(0).sample(rich, min(_QUESTIONS, len(rich)))
    pairs = map_concurrently(pair, sources, "Writing questions", pipeline.writer.concurrency)
    return [example for each in pairs for example in each]


def _question_about(pipeline: Pipeline, text: str) -> tuple[str, str]:
    if not (question := write_question(pipeline.writer, text)):
        return "", ""
    asked = pipeline.surround(Question(question, [Passage(text, 0, {})]))
    decision = steps.run(pipeline.decide(asked, {}))
    return question, answer_anyway(pipeline, decision) or ""


def write_question(writer: Writer, text: str, request: str = _WRITE_A_QUESTION) -> str:
    reply = _up_to_a_question(writer, HumanMessage(as_text(f"{text}\n\n{request}")))
    question, mark, _ = reply.strip().partition("?")
    return question.rpartition("\n")[2].strip() + mark


def _up_to_a_question(writer: Writer, request: HumanMessage) -> str:
    """A small model would go on to a page of questions."""

    def pass_on(piece: str) -> Steps[None]:
        yield piece

    if writer.method != "exact":
        return strip_reasoning(steps.run(writer.write([request], {})).text)
    reply = ""
    for piece in steps.iterate(writer.write([request], {}, pass_on)):
        if "?" in (reply := reply + piece) or len(reply) > _QUESTION_CHARACTERS:
            break
    return reply


def answer_anyway(pipeline: Pipeline, decision: Decision) -> str | None:
    """What the pipeline says if the judge lets it answer. `None` if it abstains even so."""
    pipeline, decision = replace(pipeline, on_abstain="refuse"), replace(decision, declines=False)
    draft = pipeline.start_draft(decision, {})
    answer = steps.run(
        pipeline.finish(decision, draft, steps.run(pipeline.write(decision, {})), {})
    )
    return None if answer.abstained else answer.text


def passages_of(documents: Documents) -> list[str]:
    """A lone string is a path. In a list, a string is a document's text."""
    given = [Path(documents)] if isinstance(documents, str | os.PathLike) else documents
    paths = [Path(each) for each in given if isinstance(each, os.PathLike)]
    loaded = load_all(paths) if paths else []
    loaded += [Document(each) for each in given if isinstance(each, str)]
    loaded += [each for each in given if isinstance(each, Document)]
    return [for_reading(chunk) for document in loaded for chunk in chunk_document(document)]
