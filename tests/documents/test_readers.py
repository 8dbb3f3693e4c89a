"""Each type of file reads as it looks."""

import datetime
import zipfile

import docx
import openpyxl
import pptx
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

from faithchain.core import files
from faithchain.documents.files import load
from faithchain.documents.sections import chunk_document, for_reading

PLANS = "| Region | Plan | Price |\n|---|\n| EU | Basic | 5 |\n| EU | Pro | 15 |"
ROWS = [["Region", "Plan", "Price"], ["EU", "Basic", "5"], ["", "Pro", "15"]]


def read(path, content=None):
    """What a model would be shown. A file named "a" adds no title."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    documents, problem = load(str(path), "")
    chunks = [chunk for document in documents for chunk in chunk_document(document)]
    return problem or "\n".join(map(for_reading, chunks))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>It costs <del>100</del><ins>80</ins> euros.", "It costs 80 euros."),
        ("<p hidden>Nine.</p><script>x()</script><p>Six.</p><!-- no -->", "Six."),
        ("<header>Acme</header><form><p>R&D</form><footer>End</footer>", "Acme\nR&D\nEnd"),
        ("<p>10<sup>3</sup> <a href=u><b>cells</b></a>", "10^3^ cells"),
        ("<pre>a:\n  b: \\*\n    c:  1</pre>", "```\na:\n  b: \\*\n    c:  1\n```"),
        (
            "<table><tr><th>Region<th>Plan<th>Price<tr><td rowspan=2>EU<td>Basic<td>5"
            "<tr><td>Pro<td>15</table>",
            PLANS,
        ),
        (
            "<table><tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>EU<th>US"
            "<tr><td>Pro<td colspan=2>15</table>",
            "| Plan | Price EU | Price US |\n|---|\n| Pro | 15 | 15 |",
        ),
        ("<div>" * 20_000 + "deep", "deep"),
    ],
    ids=range(8),
)
def test_html(tmp_path, html, text):
    assert read(tmp_path / "a.html", html) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["Café costs 5 €.", "El niño paga £5.", "It’s 5 °C."])
def test_text(tmp_path, encoding, text):
    assert read(tmp_path / "a.txt", f"{text}\r\n".encode(encoding)) == text


def test_a_long_block_of_code_keeps_its_indentation_in_every_chunk(tmp_path):
    lines = "".join(f"    key_{number}: [a](b)\n" for number in range(90))
    text = read(tmp_path / "a.md", f"```yaml\nroot:\n{lines}```")
    assert text.count("```") > 2
    assert all(line in text for line in lines.splitlines())


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("title", ["", "Our plans\n\n"])
def test_csv(tmp_path, delimiter, title):
    rows = [ROWS[0], ROWS[1], ["", "", ""], ["EU", "Pro", "15"]]
    text = title + "\r\n".join(map(delimiter.join, rows))
    assert read(tmp_path / "a.csv", text) == title[:-1] + PLANS


def test_word(tmp_path):
    document = docx.Document()
    document.add_heading("Shop")
    paragraph = document.add_paragraph("It costs ")
    paragraph.add_run("100").font.strike = True
    paragraph.add_run("80 euros.")
    fill(document.add_table(3, 3))
    document.save(tmp_path / "a.docx")
    assert read(tmp_path / "a.docx") == f"Shop\nIt costs 80 euros.\n{PLANS}"


def fill(table):
    table.cell(1, 0).merge(table.cell(2, 0))
    for down, row in enumerate(ROWS):
        for across, text in enumerate(row):
            if text:
                table.cell(down, across).text = text


def test_slides(tmp_path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Shop"
    fill(slide.shapes.add_table(3, 3, 0, 0, 900, 900).table)
    slide.notes_slide.notes_text_frame.text = "Prices are monthly."
    deck.save(tmp_path / "a.pptx")
    assert read(tmp_path / "a.pptx") == f"Shop\n{PLANS}\nPrices are monthly."


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Our plans"], [], *ROWS, ["US", datetime.date(2026, 3, 1), 0.15]]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A4:A5")
    book.active["C6"].number_format = "0%"
    book.create_sheet("Old").append(["Secret", "9"])
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == f"Sheet\nOur plans\n{PLANS}\n| US | 2026-03-01 | 15% |"


def test_epub(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="x/p.opf"/></c>')
        book.writestr(
            "x/p.opf",
            '<p xmlns="urn:opf"><item id="2" href="b%20b.xhtml"/><item id="1" href="a.xhtml"/>'
            '<itemref idref="1"/><itemref idref="2"/></p>',
        )
        book.writestr("x/a.xhtml", '<?xml version="1.0"?><html><body><p>Één.</p></body></html>')
        book.writestr("x/b b.xhtml", "<p>Two.</p>")
    assert read(tmp_path / "a.epub") == "Één.\nTwo."


def test_the_limit_applies_to_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 5000)
    assert "holds 5,000 bytes; the limit is 1,000" in read(tmp_path / "a.docx")


@pytest.mark.parametrize("suffix", [".pdf", ".docx", ".pptx", ".xlsx", ".epub", ".txt"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    assert read(path := tmp_path / f"a{suffix}", b"\0\1\2\xff").startswith(f"Skipped {path}: ")


def test_a_pdf_table_keeps_its_empty_cells(tmp_path):
    table = Table([["Plan", "Seats", "Price"], ["Basic", "", "5"], ["Pro", "20", ""]])
    table.setStyle([("GRID", (0, 0), (-1, -1), 1, "black")])
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build([table])
    assert read(tmp_path / "a.pdf").endswith("| Basic | | 5 |\n| Pro | 20 | |")


@pytest.mark.parametrize("has_field", [False, True])
def test_a_pdfs_marks_broken_words_and_fields(tmp_path, has_field):
    page = Canvas(str(tmp_path / "a.pdf"), encrypt=StandardEncryption("", "owner"))
    page.drawString(72, 700, "The fee is 150")
    page.drawString(72, 660, "All of the main-")
    page.drawString(72, 646, "tenance is free.")
    if has_field:
        page.drawString(72, 600, "Name:")
        page.acroForm.textfield(name="n", value="Ann Lee", x=120, y=595, width=100, height=18)
    page.setFontSize(7)
    page.drawString(72 + page.stringWidth("The fee is 150", "Helvetica", 12), 705, "2")
    page.save()
    text = read(tmp_path / "a.pdf")
    assert "The fee is 150^2" in text
    assert "maintenance is free." in text
    assert ("Name: Ann Lee" in text) is has_field


def test_a_pdfs_columns_are_read_in_turn_and_its_blank_pages_named(tmp_path):
    page = Canvas(str(tmp_path / "a.pdf"))
    left = ["The Limpet cleans hulls and", "its battery lasts for", "9 hours."]
    right = ["The Heron inspects cranes and", "weighs no more than", "2.4 kg."]
    for number, pair in enumerate(zip(left, right, strict=True)):
        for x, line in zip((72, 340), pair, strict=True):
            page.drawString(x, 700 - 14 * number, line)
    for _ in range(3):
        page.showPage()
    page.save()
    documents, problem = load(str(tmp_path / "a.pdf"), "")
    assert documents[0].page_content.split() == " ".join(left + right).split()
    assert "no text on these pages: 2, 3." in problem
