"""A user's own questions as a task."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from faithchain.core.errors import UsageError
from faithchain.demonstrations.examples import Example, bundled, read_examples
from faithchain.documents.sections import for_reading
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.task import Task, shuffled


def load_own(
    path: Path, docs: Sequence[Path], embeddings: str | None, seed: int, limit: int | None
) -> Task:
    if not path.is_file():
        raise UsageError(f"{path} is neither a file nor one of: {', '.join(DATASETS)}.")
    examples = read_own(path, docs, embeddings)
    if limit is not None:  # a file is often sorted by topic
        examples = shuffled(examples, seed)
    return Task("abstention", examples, {"counterfactual": lambda: bundled("demonstrations.jsonl")})


def read_own(path: Path, docs: Sequence[Path], embeddings: str | None) -> list[Example]:
    examples = read_examples(path, need_context=not docs)
    return _with_retrieved_context(examples, docs, embeddings) if docs else examples


def _with_retrieved_context(
    examples: Sequence[Example], docs: Sequence[Path], embeddings: str | None
) -> list[Example]:
    """Retrieve as `faithchain ask` does. A question whose source is absent is unanswerable."""
    from faithchain.documents.search import retrieve

    retrieved, indexed = retrieve([[example.question] for example in examples], docs, embeddings)
    files = [_folded(path.as_posix()) for path in indexed]

    @cache
    def present(source: str) -> bool:
        ending = "/" + _folded(source.replace("\\", "/").removeprefix("./").lstrip("/"))
        return any(file.endswith(ending) for file in files)

    sources = {example.source for example in examples if example.source}
    if sources and not any(map(present, sources)):
        raise UsageError(
            f"None of the source files, such as {min(sources)!r}, is among the documents. "
            "Check --docs, or remove that column."
        )
    return [
        example.model_copy(
            update={
                "context": [for_reading(chunk) for chunk in chunks],
                "answers": example.answers if not example.source or present(example.source) else [],
            }
        )
        for example, chunks in zip(examples, retrieved, strict=True)
    ]


def _folded(name: str) -> str:
    # macOS stores the accents of a file's name as separate characters.
    return unicodedata.normalize("NFC", name).casefold()
