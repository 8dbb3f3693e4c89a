"""A grid of cells as Markdown tables, in which every row can be read without its neighbours."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from faithchain.core.errors import UsageError

MAX_CELLS = 5_000_000


class Cell(NamedTuple):
    text: str
    row: int
    column: int
    rows: int = 1
    columns: int = 1


def too_large() -> UsageError:
    return UsageError(f"a table in it has over {MAX_CELLS:,} cells. Split it.")


def spread(cells: Iterable[Cell]) -> list[list[str]]:
    """Lay cells out in rows. A merged one is repeated wherever it reaches."""
    filled = [cell for cell in cells if cell.text.strip()]
    height = max((cell.row + cell.rows for cell in filled), default=0)
    width = max((cell.column + cell.columns for cell in filled), default=0)
    if max(height * width, sum(cell.rows * cell.columns for cell in filled)) > MAX_CELLS:
        raise too_large()
    grid = [[""] * width for _ in range(height)]
    for cell in filled:
        for down, across in product(range(cell.rows), range(cell.columns)):
            grid[cell.row + down][cell.column + across] = cell.text
    return grid


def as_markdown(grid: Sequence[Sequence[str]]) -> str:
    """Rows with one text above the header are titles. Empty rows and columns are left out."""
    rows = [[" ".join(cell.split()) for cell in row] for row in grid if "".join(row).strip()]
    start = next((n for n, row in enumerate(rows) if len({*row} - {""}) > 1), len(rows))
    titles, rows = [max(row) for row in rows[:start]], rows[start:]
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    rows = [[row[column] if column < len(row) else "" for column in used] for row in rows]
    if len(rows) < 2:
        return "\n".join([*titles, *(", ".join(filter(None, row)) for row in rows)])
    # A name that spans several columns has their own names under it.
    names = [*filter(None, rows[0])]
    depth = 2 if len({*names}) < len(names) and len(rows) > 2 else 1
    header = [" ".join(dict.fromkeys(each)).strip() for each in zip(*rows[:depth], strict=True)]
    lines = [
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in [header, ["---"] * len(used), *rows[depth:]]
    ]
    return "\n".join([*titles, "", *lines]).strip()
