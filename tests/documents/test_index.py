"""Which files are indexed, what is found in them, and what the cache keeps."""

import errno
import os

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from faithchain.documents import index, search
from tests.cases import FILLER


class Embedder(DeterministicFakeEmbedding):
    texts: list[str] = []  # noqa: RUF012
    fails_at: int | None = None

    def embed_documents(self, texts):
        if len(self.texts) == self.fails_at:
            raise KeyboardInterrupt
        self.texts += texts
        return super().embed_documents(texts)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FAITHCHAIN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def found(folder, query="What?", embeddings=None):
    chunks = search.FileSearch([folder], embeddings)([query])
    return [chunk.page_content for chunk in chunks]


def cached(folder):
    return b"".join(
        each.read_bytes() for each in folder.parent.glob("cache/**/*") if each.is_file()
    )


def test_it_follows_the_files_and_reads_only_what_changed(folder, monkeypatch):
    write(folder, {"a.md": "One.", "b.md": "Two.", "c.md": "Zanzibar."})
    assert sorted(found(folder)) == ["One.", "Two.", "Zanzibar."]
    assert b"zanzibar" in cached(folder)
    read, load = [], index.load
    monkeypatch.setattr(index, "load", lambda name, at: read.append(name) or load(name, at))
    before = (folder / "a.md").stat()
    (folder / "a.md").write_text("Uno.")
    os.utime(folder / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "c.md").unlink()
    assert (sorted(found(folder)), read) == (["Two.", "Uno."], [str(folder / "a.md")])
    assert b"zanzibar" not in cached(folder).lower()


def test_the_cache_is_private_and_forgets_a_path_that_is_gone(folder):
    write(folder, {"a.md": "Zanzibar.", "b.md": "Two."})
    found(folder / "a.md")
    (folder / "a.md").unlink()
    found(folder / "b.md")
    assert b"zanzibar" not in cached(folder).lower()
    assert (folder.parent / "cache/indexes").stat().st_mode & 0o077 == 0


def test_what_is_not_the_users_writing_is_passed_over(folder):
    others = ["node_modules/a.md", "env/a.md", "build/a.md", "x/draft.md", "x/a.txt", "~$a.md"]
    write(folder, dict.fromkeys(others, "No.") | {"env/pyvenv.cfg": "", "x/keep.txt": "Yes."})
    write(folder, {".gitignore": "build/\n*.txt", "x/.gitignore": "draft.md\n!keep.txt"})
    (folder / ".git").mkdir()
    assert found(folder) == found(folder / "x") == ["Yes."]
    assert found(folder / "build") == ["No."]


def test_unreadable_files_are_named_every_time(folder, caplog):
    write(folder, {"a.md": "One.", "broken.pdf": "%PDF-1.4", "photo.png": "", "empty.md": ""})
    (folder / "gone.md").symlink_to(folder / "nowhere")
    for _ in range(2):
        caplog.clear()
        assert found(folder) == ["One."]
        assert all(name in caplog.text for name in ("broken.pdf", "photo.png", "gone.md"))


def test_a_name_in_another_encoding_spoils_only_its_own_file(folder, caplog):
    try:
        write(folder, {"a.md": "One.", "caf\udce9.txt": "x"})
    except OSError as error:
        if error.errno != errno.EILSEQ:
            raise
        pytest.skip("this file system takes only UTF-8 names")
    assert found(folder) == ["One."]
    assert "Rename it" in caplog.text


@pytest.mark.parametrize(
    ("query", "name", "text"),
    [
        ("Where are vehicles?", "x.md", "Cars go behind the warehouse."),
        ("What is the wifi password?", "wifi-password.txt", "kx7Pq"),
        ("海南仓库几点开门？", "x.md", "海南仓库九点开门。"),
    ],
)
def test_a_passage_is_found_among_many(folder, query, name, text):
    others = [*FILLER, *(f"第{number}号仓库存放小麦，几点都可以。" for number in range(50))]
    write(folder, {f"{number}.md": each for number, each in enumerate(others)} | {name: text})
    assert found(folder, query)[0] == text


def test_without_torch_it_goes_by_words(folder, monkeypatch):
    monkeypatch.setattr(search, "has_local_extra", lambda: False)
    write(folder, {"a.md": "One.", "b.md": "The depots close at six."})
    assert found(folder, "When is the depot closing?") == ["The depots close at six.", "One."]


def test_embeddings_are_made_once_even_if_a_run_breaks_off(folder, monkeypatch):
    embedder = Embedder(size=16, fails_at=32)
    monkeypatch.setattr(search, "open_embeddings", lambda _: embedder)
    monkeypatch.setattr(search, "has_local_extra", lambda: False)
    monkeypatch.setattr(index, "_EMBEDDED_AT_ONCE", 16)
    write(folder, {"a.md": "".join(f"# The\n{'!' * number}\n" for number in range(1, 61))})
    with pytest.raises(KeyboardInterrupt):
        found(folder, embeddings="fake")
    embedder.fails_at = None
    assert found(folder, "The\n" + "!" * 55, "fake")[0] == "!" * 55
    assert len(embedder.texts) == 60
