"""`faithchain check`."""

from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from faithchain.cli.output import show, unsupported_line


def check(
    answers: Annotated[
        Path, Argument(help="JSONL or CSV with answer, context and, optionally, question.")
    ],
    judge: Annotated[
        str, Option(help="local, provider:model, or a Hugging Face id or folder.")
    ] = "local",
    json: Annotated[bool, Option("--json", help="Print each answer's claims as JSONL.")] = False,
) -> None:
    """List the sentences of logged answers that their contexts do not support."""
    from faithchain.adapters.checker import AnswerChecker
    from faithchain.core.progress import map_concurrently
    from faithchain.evaluation.logged import read_logged
    from faithchain.evaluation.metrics import wilson

    rows = read_logged(answers)
    checker = AnswerChecker(judge)
    checked = map_concurrently(checker.invoke, rows, "Checking", checker.judge.concurrency)
    marked = 0
    for number, (row, claims) in enumerate(zip(rows, checked, strict=True), 1):
        unsupported = [unsupported_line(each) for each in claims if each.supported is False]
        marked += bool(unsupported)
        if json:
            found = [each.model_dump(mode="json") for each in claims]
            show(dumps({"answer": row["answer"], "claims": found}, ensure_ascii=False))
        elif unsupported:
            show(
                "\n  ".join([f"Answer {number}. {row.get('question') or ''}".strip(), *unsupported])
            )
    if not json:
        share = wilson(marked, len(rows))
        show(
            f"{marked:,} of {len(rows):,} answers have an unsupported sentence. In percent: {share}"
        )
