"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Model = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        help="provider:model, or a Hugging Face id or folder. Default: the embedded model.",
    ),
]
Judge = Annotated[
    str | None,
    Option(
        help="local, or as for --model. Default: a server judges itself, and any other model "
        "gets the local judge."
    ),
]
Embeddings = Annotated[
    str | None,
    Option(help="provider:model, or a sentence-transformers id, to search by embeddings too."),
]
CalibrationFile = Annotated[Path | None, Option(help="A file from `faithchain calibrate`.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, Option(help="Also write a self-contained HTML report to this file.")]
ExamplesFile = Annotated[Path, Argument(help="JSONL or CSV with question, context and answer.")]
Threshold = Annotated[float | None, Option(help="Abstain above this probability.")]
Paths = Annotated[
    list[Path],
    Argument(
        help="Folders, or files: text, Markdown, HTML, PDF, Word, PowerPoint, Excel, CSV or EPUB."
    ),
]
