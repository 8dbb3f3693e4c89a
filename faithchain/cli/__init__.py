"""The `faithchain` command. Commands import what they need when run, so that --help is instant."""

import io
import logging
import os
import sys

import typer

from faithchain.cli import ask, calibrate, chat, check, evaluate, tools
from faithchain.cli.output import plain
from faithchain.core.errors import UsageError, describe

app = typer.Typer(
    help='Answers that follow your documents, or "I don\'t know".',
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("ask")(ask.ask)
app.command("chat")(chat.chat)
app.command("check")(check.check)
app.command("eval")(evaluate.evaluate)
app.command("report")(evaluate.report)
app.command("calibrate")(calibrate.calibrate)
app.command("counterfactuals")(tools.counterfactuals)
app.command("instruction")(tools.instruction)


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(record.getMessage())


def main() -> None:
    """Exit with 2 for a mistake in the input, and with 1 for a failure at run time."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter())
    logging.getLogger("faithchain").handlers = [handler]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would redirect in its own code page
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if os.environ.get("FAITHCHAIN_DEBUG"):
            raise
        print(f"Error: {plain(describe(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
