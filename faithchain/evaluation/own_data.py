"""A user's own questions as a task."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

from faithchain.core.errors import UsageError
from faithchain.core.parsing import parse_question
from faithchain.demonstrations.examples import Example, bundled, read_examples
from faithchain.documents.search import FileSearch
from faithchain.documents.sections import for_reading
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.task import Task

logger = logging.getLogger("faithchain")

_MOST_NAMED = 10


def load_own(
    path: Path, docs: Sequence[Path], embeddings: str | None, *, need_context: bool = True
) -> Task:
    """With `docs`, each question's context is retrieved as `faithchain ask` does."""
    if not path.is_file():
        raise UsageError(f"{path} is neither a file nor one of: {', '.join(DATASETS)}.")
    examples = read_examples(path, need_context=need_context and not docs, need_answers=False)
    task = Task("own", examples, {"counterfactual": lambda: bundled("demonstrations.jsonl")})
    if not docs:
        return task
    search = FileSearch(docs, embeddings, without=path)  # it may lie among them, answers and all
    items = _without_absent_answers(examples, search.files)
    return replace(task, items=items, retrieve=partial(_with_context, search))


def _with_context(search: FileSearch, example: Example) -> Example:
    chunks = search(parse_question(example.as_input()).queries)
    return example.model_copy(update={"context": [*map(for_reading, chunks)]})


def _without_absent_answers(examples: Sequence[Example], files: Sequence[str]) -> list[Example]:
    """A question whose source is not among the files is unanswerable."""
    paths = [PurePosixPath(_folded(name)) for name in files]
    endings = {
        "/".join(each.parts[start:])
        for path in paths
        for each in (path, path.with_suffix(""))
        for start in range(1, len(each.parts))
    }

    @cache
    def is_present(source: str) -> bool:
        names = [whole := _folded(source), *re.split(r"[,;|\n]| and ", whole)]
        names += [name.partition("#")[0] for name in names]
        return any(name.strip().removeprefix("./").lstrip("/") in endings for name in names)

    sourced = [each for each in examples if each.source]
    if sourced and not any(is_present(each.source) for each in sourced):
        raise UsageError(
            f"None of the source files, such as {sourced[0].source!r}, is among the documents. "
            "Check --docs, or remove that column."
        )
    absent = [each for each in sourced if each.answers and not is_present(each.source)]
    if absent:
        logger.warning(
            "These %s questions count as unanswerable, since their source is not among the "
            "documents:\n%s%s",
            f"{len(absent):,}",
            "\n".join(f"  {each.question} ({each.source})" for each in absent[:_MOST_NAMED]),
            "\n  ..." * (len(absent) > _MOST_NAMED),
        )
    return [
        each
        if not each.source or is_present(each.source)
        else each.model_copy(update={"answers": []})
        for each in examples
    ]


def _folded(name: str) -> str:
    # macOS stores the accents of a file's name as separate characters.
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
