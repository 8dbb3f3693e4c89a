"""`faithchain ask` and `chat`, on real files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.documents import Document
from matplotlib.figure import Figure

from faithchain.documents.files import load_all
from faithchain.documents.sections import chunk_document, for_reading
from faithchain.embeddings import DEFAULT_EMBEDDINGS
from tests.conftest import ROOT


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "docs"
    (folder / "deep").mkdir(parents=True)
    (folder / "a.md").write_text("# Offices\n\nThe head office is in [Bergen](http://x.y)\\.\n")
    (folder / "deep" / "B.HTML").write_text(
        "<script>secret()</script><h1>Shop</h1><p>The Limpet\ncosts <b>900</b> euros.</p>"
    )
    page = Figure()
    page.text(0.1, 0.5, "The Heron weighs 2 kg.")
    page.savefig(folder / "c.pdf")
    return folder


def test_answers_with_its_quote_and_file(cli, folder):
    code, out, _ = cli("ask", "Where is the head office?", folder, "--json")
    answer = json.loads(out)
    (evidence,) = answer["claims"][0]["evidence"]
    assert (code, "Bergen" in answer["text"], answer["evidence"]) == (0, True, [evidence])
    source = Path(evidence["metadata"]["source"]).read_text()
    assert source[evidence["start"] : evidence["end"]] == evidence["quote"]
    out = cli("ask", "How much does the Heron weigh?", folder)[1]
    assert ' [1]\n\n[1] "The Heron weighs 2 kg."\n    docs/c.pdf, page 1' in out
    assert cli("ask", "Who founded Rome?", folder)[1].startswith("I don't know\nP(")


def test_mistakes_get_a_message_and_no_traceback(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for path, message in [("nowhere", "does not exist"), ("empty", "no readable")]:
        code, out, err = cli("ask", "Who?", path)
        assert (code, out) == (2, "")
        assert message in err


def test_terminal_escapes_stay_text(cli, tmp_path, hosted, provider):
    (tmp_path / "a.txt").write_text("Bosco \x1b[2J[red]sang[/red].")
    provider.answer = "Bosco\x1b]0;title\x07"
    out = cli("ask", "Who sang?", "a.txt", "--model", hosted)[1]
    assert "\x1b" not in out
    assert "\\u001b[2J[red]sang[/red]" in out


def test_two_processes_on_one_folder(folder, hosted):
    command = [sys.executable, "-m", "faithchain", "ask", "Where is the head office?", folder]
    both = [subprocess.Popen([*command, "-m", hosted], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (process.communicate()[0] for process in both)
    assert first == second
    assert first.startswith(b"It is Bergen.")


def test_real_embeddings_are_used_when_named(cli, folder, hosted):
    options = "-m", hosted, "--embeddings", DEFAULT_EMBEDDINGS
    assert cli("ask", "Where is the head office?", folder, *options)[1].startswith("It is Bergen.")


def test_chat(cli, folder, hosted, provider, monkeypatch):
    typed = [
        "Where is the office?",
        KeyboardInterrupt,
        "",
        "/withheld",
        "Fail?",
        "And it?",
        EOFError,
    ]

    def type_next(prompt):
        if not isinstance(line := typed.pop(0), str):
            raise line
        provider.faults = [401] * (line == "Fail?")
        return line

    monkeypatch.setattr("builtins.input", type_next)
    provider.answer = "The head office is in Bergen. Lady Gaga runs it."
    code, out, err = cli("chat", folder, "-m", hosted)
    assert (
        out.count('The head office is in Bergen. [1]\n\n[1] "The head office is in [Bergen]') == 2
    )
    assert "Not in the documents: Lady Gaga runs it." in out
    assert (code, "401" in err, "secret" in err) == (1, True, False)
    assert "User: Where is the office?\nAssistant: The head office" in provider.prompts()[-1]
    assert "Fail?" not in provider.prompts()[-1]


def test_chunks_keep_their_headings_and_table_header():
    rows = "".join(f"| plan {number} | {number} euros |\n" for number in range(60))
    text = f"# Shop\n\n## Prices\n\n| Plan | Price |\n| --- | --- |\n{rows}\n```\n# code\n```"
    *_, last = chunk_document(Document(text))
    assert for_reading(last).startswith("Shop: Prices\n| Plan | Price |\n|---|\n| plan ")
    assert "# code" in last.page_content


def test_a_heading_with_no_text_under_it_is_kept():
    text = (
        "# Notice\n## The office is closed on Friday\n## Parking\nUse gate 2.\n## Call 555 for help"
    )
    read = " ".join(map(for_reading, chunk_document(Document(text))))
    assert all(words in read for words in ("Notice", "closed on Friday", "gate 2", "555"))


def test_help_is_light():
    script = (
        "import sys, faithchain.cli\n"
        "assert not {'langchain_core', 'torch', 'chromadb'} & set(sys.modules)\n"
        "from faithchain import AbstainingQAChain\n"
        "assert not {'torch', 'chromadb', 'numpy', 'sklearn', 'langgraph'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_parent_headings_and_signs_reach_the_model(tmp_path):
    (tmp_path / "a.md").write_text("# Plans\n## Pro\n### Price\n**Only** `2**10` or 3**2 euros\\.")
    (tmp_path / "b.html").write_text("<header>Acme</header><footer>10<sup>3</sup></footer>")
    chunks = [chunk for each in load_all([tmp_path]) for chunk in chunk_document(each)]
    assert list(map(for_reading, chunks)) == [
        "Plans: Pro: Price\nOnly 2**10 or 3**2 euros.",
        "b\nAcme\n10^3^",
    ]
