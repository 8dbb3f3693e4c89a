"""The docs' examples run, their links lead somewhere, and the CLI reference is current."""

import re

import pytest

from faithchain.cli import app
from tests.conftest import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples_run(page, hosted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page)), page.name, "exec"), {"__name__": "example"})


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("command", [each.name for each in app.registered_commands])
def test_the_cli_reference_has_every_option(cli, command):
    section = (ROOT / "docs/cli.md").read_text().split(f"Usage: faithchain {command} ")[1]
    options = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    assert options.findall(cli(command, "--help")[1]) == options.findall(section.split("```")[0])
