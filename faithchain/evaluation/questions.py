"""Questions for a folder that has none, written by a model and saved for the user to edit."""

import csv
import io
import logging
import random
from collections.abc import Sequence
from pathlib import Path

from faithchain.core.errors import UsageError
from faithchain.core.files import write_atomically
from faithchain.core.progress import map_concurrently
from faithchain.fitting.synthetic import passages_of, write_question
from faithchain.models.protocols import Writer

logger = logging.getLogger("faithchain")

_PASSAGES = 20
_UNCOVERED = "Write one specific question on the same subject that the text above does not answer."
_FOLLOW_UP = (
    'A user has asked "{}". Write one short follow-up question on another fact in the text above, '
    'which says "it" or "they" in place of the subject.'
)


def write_questions(writer: Writer, folder: Path, path: Path) -> None:
    """Each passage gives a question, and then an uncovered one or a follow-up.

    They get no gold answers, which would be only the model's guess.
    """
    passages = passages_of(folder)
    picked = random.Random(0).sample(passages, min(_PASSAGES, len(passages)))

    def rows(numbered: tuple[int, str]) -> Sequence[tuple[str, str]]:
        number, text = numbered
        if not (first := write_question(writer, text)):
            return []
        if number % 2:
            follow_up = write_question(writer, text, _FOLLOW_UP.format(first))
            return [(first, ""), (follow_up, f"User: {first}")]
        return [(first, ""), (write_question(writer, text, _UNCOVERED), "")]

    written = map_concurrently(rows, [*enumerate(picked)], "Writing questions", writer.concurrency)
    # A spreadsheet would run a cell that opens like a formula.
    questions = {
        asked.lstrip("=+-@ \t"): history for each in written for asked, history in each[::-1]
    }
    if not (questions := {asked: history for asked, history in questions.items() if asked}):
        raise UsageError(f"{writer.name} wrote no question about {folder}. Use another model.")
    csv.writer(table := io.StringIO()).writerows([("question", "chat_history"), *questions.items()])
    write_atomically(path, "\ufeff" + table.getvalue().replace("\r\n", "\n"))
    logger.warning("Wrote %d questions to %s. Edit them, and run this again.", len(questions), path)
