"""Running where an extra is missing, or where the output goes somewhere unusual."""

import io
import json
import os
import sys

import pytest

from faithchain.core import errors
from faithchain.core.files import write_atomically


def test_a_missing_extra_gets_a_command_that_works_without_a_clone(
    cli, hosted, tmp_path, monkeypatch
):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    (tmp_path / "a.txt").write_text("Bosco sang.")
    code, _, err = cli("ask", "Who sang?", "a.txt", "-m", hosted, "--embeddings", "a/b")
    _, _, packages = err.partition("pip install ")
    assert code == 2
    assert '"torch>=' in packages
    assert "ollama" not in packages


def test_redirected_output_is_utf_8(cli, tmp_path, monkeypatch):
    (tmp_path / "q.csv").write_text(
        "question,context,answer\nWhen?,Łódź in 1889.,1889\nWhen?,Köln in 1912.,1912", "utf-8"
    )
    written = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout := io.TextIOWrapper(written, encoding="cp1252"))
        cli("counterfactuals", "q.csv")
        stdout.flush()
    assert json.loads(written.getvalue().splitlines()[0])["context"] == "Łódź in 1912."


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes and links")
def test_a_pipe_or_a_link_is_written_through_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        write_atomically(tmp_path / "pipe", "text")
        assert pipe.read() == "text"
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "text")
    assert (tmp_path / "file").read_text() == "text"
