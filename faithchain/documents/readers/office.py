"""Word, PowerPoint and Excel files."""

import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faithchain.documents.readers import grids, web
from faithchain.documents.readers.grids import Cell


def read_word(path: Path) -> str:
    import mammoth

    with path.open("rb") as file:
        no_pictures = mammoth.images.img_element(lambda image: {"src": ""})
        return web.as_markdown(mammoth.convert_to_html(file, convert_image=no_pictures).value)


def read_slides(path: Path) -> list[str]:
    from pptx import Presentation

    pages = []
    for slide in Presentation(str(path)).slides:
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        texts = [*_shape_texts(slide.shapes, slide.shapes.title), notes.text if notes else ""]
        pages.append("\n\n".join(filter(str.strip, texts)))
    return pages


def read_workbook(path: Path) -> str:
    """Formulas count as their last results, and hidden sheets do not count."""
    from openpyxl import load_workbook

    sheets = load_workbook(path, data_only=True).worksheets
    return "\n\n".join(
        f"# {sheet.title}\n\n{table}"
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and (table := grids.as_markdown(grids.spread(_sheet_cells(sheet))))
    )


def _shape_texts(shapes: Any, title: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda each: (each != title, each.top or 0, each.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shape_texts(shape.shapes, title)
        elif getattr(shape, "has_table", False):
            cells = [
                Cell(cell.text, down, across, cell.span_height, cell.span_width)
                for down, row in enumerate(shape.table.rows)
                for across, cell in enumerate(row.cells)
                if not cell.is_spanned
            ]
            yield grids.as_markdown(grids.spread(cells))
        elif shape.has_text_frame and (text := shape.text_frame.text.replace("\v", " ")):
            yield f"# {text}" if shape == title else text


def _sheet_cells(sheet: Any) -> Iterator[Cell]:
    if sheet.max_row * sheet.max_column > grids.MAX_CELLS:
        raise grids.too_large()
    merged = {(each.min_row, each.min_col): each.size for each in sheet.merged_cells.ranges}
    for row in sheet.iter_rows():
        for cell in row:
            if cell.value is not None:
                size = merged.get((cell.row, cell.column), {"rows": 1, "columns": 1})
                yield Cell(_as_shown(cell), cell.row - 1, cell.column - 1, **size)


def _as_shown(cell: Any) -> str:
    """A number keeps the sign that gives it its meaning, and a date loses its midnight."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if "%" in re.sub(r'"[^"]*"', "", cell.number_format):
        return f"{value * 100:.12g}%"
    # In "[$€-407]", the dollar only opens the code.
    currency = re.search("[$€£¥₹]", cell.number_format.replace("[$", ""))
    return f"{currency[0] if currency else ''}{value:.15g}"
