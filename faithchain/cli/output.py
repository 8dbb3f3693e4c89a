"""Printing, such that text from documents and models cannot steer the terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from faithchain.core.answer import Claim

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Write control characters as escapes, which is also valid inside a JSON string."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show(text: str) -> None:
    print(plain(text))


def unsupported_line(claim: Claim) -> str:
    reason = "Contradicted by the documents" if claim.contradicted else "Not in the documents"
    return f"{reason}: {' '.join(claim.text.split())}"


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(title=Text(plain(title), "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
