"""`faithchain chat`."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from faithchain.cli import options
from faithchain.cli.answers import print_answer
from faithchain.cli.output import plain, show, unsupported_line
from faithchain.core.errors import describe

_WITHHELD = "/withheld"


def chat(
    paths: options.Paths,
    model: options.Model = None,
    judge: options.Judge = None,
    embeddings: options.Embeddings = None,
    calibration: options.CalibrationFile = None,
    threshold: options.Threshold = None,
) -> None:
    """Hold a conversation over your files. Ctrl-C stops an answer, and Ctrl-D ends it all."""
    from faithchain.adapters.chain import AbstainingQAChain
    from faithchain.documents.ask import answer_from_files
    from faithchain.documents.search import FileSearch

    chain = AbstainingQAChain(model, judge=judge, calibration=calibration, threshold=threshold)
    search = FileSearch(paths, embeddings)
    print(f"Files read: {len(search.files):,}. Ask away, or end with Ctrl-D.", file=sys.stderr)
    history: list[tuple[str, str]] = []
    withheld: list[Any] = []
    has_failed = False
    for line in _lines():
        if line == _WITHHELD:
            show("\n".join(map(unsupported_line, withheld)) or "Nothing was withheld.")
            continue
        values = {"question": line, "chat_history": history}
        try:
            states = answer_from_files(chain, values, search, stream=True)
            answer = print_answer(states, _WITHHELD)
        except KeyboardInterrupt:
            print()
        except Exception as error:  # such as a rate limit, which must not cost the conversation
            if os.environ.get("FAITHCHAIN_DEBUG"):
                raise
            print(f"Error: {plain(describe(error))}", file=sys.stderr)
            has_failed = True
        else:
            history += [("human", line), ("ai", answer.text)]
            withheld = answer.withheld
    if has_failed and not sys.stdin.isatty():
        sys.exit(1)


def _lines() -> Iterator[str]:
    with suppress(ImportError):  # Windows has its own line editing
        import readline  # noqa: F401
    while True:
        try:
            print()
            line = input("> ").strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            print()
            return
        if not sys.stdin.isatty():
            show(line)  # so that piped questions make a transcript
        if line:
            yield line
