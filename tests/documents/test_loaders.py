"""Pages and PDFs as they are found in the wild."""

import pytest
from matplotlib.figure import Figure
from pypdf import PageObject

from faithchain.documents.html import page_text
from faithchain.documents.loaders import load_all
from faithchain.text.tables import find_tables


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<h2>A\n&amp; B</h2><p>x<br>y<!-- no --></p>", "## A & B\nx\ny"),
        ("<ul><li>one<li>two</ul>three", "one\ntwo\nthree"),
        ("<table><tr><td><p>a</p><td>b<tr><td>c<td>d</table>", "| a | b\n| c | d"),
        ("<div><template><p>no</div></span>a<style>p {}</style>b", "ab"),
        ("<p>Write to R&D", "Write to R&D"),
        ("<p>a <b c <d", "a <b c <d"),
        # With a tree of elements, this takes a minute.
        ("<div>" * 20_000 + "deep" + "</i>" * 20_000, "deep"),
    ],
    ids=range(7),
)
def test_a_pages_text(source, text):
    assert page_text(source) == text


def test_a_page_that_the_parser_rejects_spoils_no_other(tmp_path):
    (tmp_path / "a.html").write_text("<![ endif ]>")
    (tmp_path / "b.html").write_text("<p>Fine.")
    assert load_all([tmp_path])[-1].page_content == "Fine."


def test_half_a_character_in_a_pdf_is_replaced(tmp_path, monkeypatch):
    Figure().savefig(tmp_path / "a.pdf")
    monkeypatch.setattr(PageObject, "extract_text", lambda _: "x \ud835 y")
    assert load_all([tmp_path])[0].page_content == "x ? y"


def test_an_html_tables_header_is_marked_as_one():
    page = "<table><tr><th>Plan<th>Price<tr><th>Basic<td>5<tr><th>Plus<td>9</table>"
    (table,) = find_tables(page_text(page))
    assert (table.names, table.rows) == (["Plan", "Price"], ["| Basic | 5", "| Plus | 9"])
