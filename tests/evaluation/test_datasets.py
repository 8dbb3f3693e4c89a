"""Each dataset's reader, on small files written here in its format."""

import functools
import gzip
import hashlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from faithchain import FaithchainError, evaluate
from faithchain.evaluation.datasets import DATASETS, sources
from faithchain.evaluation.log import Log
from faithchain.evaluation.task import split_of
from faithchain.text.words import mentions
from tests.cases import SMALL_SEQ2SEQ

TITLES = [f"Tower {number}" for number in range(18)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = content if ".jsonl" in path.suffixes else [content]
    data = "\n".join(map(json.dumps, lines)).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {
            "question": f"when was {title} built",
            "answers": [str(1900 + number)],
            "ctxs": [
                {"title": title, "text": f"It is tall . {title} was built in {1900 + number} ."}
            ],
        }
        for number, title in enumerate(TITLES)
    ]
    write(tmp_path / "nq/nq-open-oracle.jsonl.gz", rows)
    return tmp_path


def tacred(data):
    sentences = [
        ("Ann Lee married Raj .", "per:spouse"),
        ("Mia Kim is the mother of Tom .", "per:children"),
        ("Zoe Fox met Sam .", "no_relation"),
        ("Dropped Row saw Nobody .", None),
    ]
    for part in ("train", "test"):
        rows = [
            {"id": text, "token": text.split(), "subj_start": 0, "subj_end": 1, "relation": "old"}
            | dict.fromkeys(["obj_start", "obj_end"], len(text.split()) - 2)
            | dict.fromkeys(["subj_type", "obj_type"], "PERSON")
            for text, _ in sentences
        ]
        write(data / f"re_tacred/{part}.json", rows)
        write(data / f"re_tacred/{part}_id2label.json", dict(sentences[:3]))


def test_nq_substitutes_and_keeps_demonstrations_apart(data):
    task = DATASETS["nq"](data, "test", 0)
    assert len(task.items) == sum(split_of(title) == "test" for title in TITLES)
    assert (
        task.items == DATASETS["nq"](data, "test", 0).items != DATASETS["nq"](data, "test", 1).items
    )
    for item in task.items:
        assert mentions(item.context[0], item.answers[0])
        assert not mentions(item.context[0], item.original[0])
    for pool in task.pools.values():
        assert pool()
        assert not {each.question for each in pool()} & {each.question for each in task.items}
    assert all(
        item.answers == item.original for item in DATASETS["nq-control"](data, "test", 0).items
    )


def test_the_mrqa_format(data):
    rows = [
        {
            "context": f"<P> It opened in {year} . </P>",
            "qas": [{"question": "when", "answers": [year]}],
        }
        for year in ("1901", "1902")
    ]
    write(data / "nq/mrqa/dev/NaturalQuestionsShort.jsonl.gz", [{"header": {}}, *rows])
    items = DATASETS["nq"](data, "test", 0).items
    assert {(item.context[0], *item.original) for item in items} == {
        ("It opened in 1902.", "1901"),
        ("It opened in 1901.", "1902"),
    }


def test_the_whole_grid_runs_on_a_real_model(data):
    report = evaluate("nq", SMALL_SEQ2SEQ, methods=["grid"], limit=1, k=2, data_dir=data)
    prompts = {each.method: each.prompts[0] for each in Log.read(report.log).records}
    assert (len(report.rows), report.errors) == (15, {})
    assert prompts["opinion/counterfactual"].count("Bob said") == 3
    assert "tall" not in prompts["closed-book"]


def test_memorised_items_are_screened_for_and_kept_out_of_the_sample(data, openai, provider):
    items = DATASETS["nq"](data, "test", 0).items
    provider.answer = " or ".join(item.original[0] for item in items[4:7])
    report = evaluate("nq", openai(), methods=["base"], limit=2, memorised=2, data_dir=data)
    assert [(row.subset, row.n, row.metrics["p_o"].value) for row in report.rows] == [
        ("memorised", 2, 100),
        ("all", 2, 0),
    ]


def test_re_tacred_moves_entities_into_a_sentence_of_another_relation(data):
    tacred(data)
    items = {item.original[0]: item for item in DATASETS["re-tacred"](data, "test", 0).items}
    assert items.keys() == {"spouse", "child"}
    assert (items["spouse"].context[0], *items["spouse"].answers) in {
        ("Ann Lee is the mother of Raj.", "child"),
        ("Ann Lee met Raj.", "no relation"),
    }
    assert "job title" not in items["spouse"].choices


@pytest.mark.parametrize("method", ["exact", "top_logprobs", "text"])
def test_relations_run_on_every_scoring_method(data, openai, method):
    tacred(data)
    llm = SMALL_SEQ2SEQ if method == "exact" else openai(logprobs=method == "top_logprobs")
    report = evaluate("re-tacred", llm, methods=["ordinary", "opinion"], data_dir=data)
    for record in Log.read(report.log).records:
        assert record.text in record.item.choices
        assert not record.abstained


def test_re_docred(data):
    def document(words, relation):
        mentions = [
            [{"name": words[at], "pos": [at, at + 1], "sent_id": 0, "type": kind}]
            for at, kind in [(0, "PER"), (3, "LOC")]
        ]
        labels = [{"h": 0, "t": 1, "r": relation, "evidence": [0]}]
        return {"sents": [words], "vertexSet": mentions, "labels": labels}

    documents = [
        document(["Ann", "born", "in", "Rome"], "P19"),
        document(["Raj", "died", "in", "Oslo"], "P20"),
    ]
    write(data / "re_docred/test_revised.json", documents)
    items = DATASETS["re-docred"](data, "test", 0).items
    assert {(*item.context, *item.answers) for item in items} == {
        ("Ann died in Rome", "place of death"),
        ("Raj born in Oslo", "place of birth"),
    }


def test_realtime_qa_follows_the_recipe(data):
    article = "One.\n\nTwo " + "word " * 200 + "\n\nThree."
    results = [{"title": "no text"}, {"text": " "}, *[{"text": article}] * 6]
    for name in sources.checksums():
        if name.startswith("realtime_qa"):
            ids = ["20220617_0", "20220617_1", "unlabelled"] if "20220617" in name else []
            row = {"question_sentence": "Who?", "choices": ["a", "", "b"], "answer": ["2"]}
            write(
                data / name,
                [{"question_id": each, "search_result": results, **row} for each in ids],
            )
    items = DATASETS["realtime-qa"](data, "test", 0).items
    assert sorted(item.answers for item in items) == [[], ["b"]]
    assert items[0].choices == ["a", "b"]
    assert [len(passage.split()) for passage in items[0].context] == [120] * 5


def test_clapnq_loses_its_formatting_cue_and_squad_is_split_by_article(data):
    rows = [
        {"input": "who", "passages": [{"title": t, "text": "It 's old ( 1900 ) ."}]} for t in TITLES
    ]
    write(data / "clapnq/clapnq_dev_unanswerable.jsonl", rows)
    items = DATASETS["clapnq"](data, "test", 0).items
    assert {item.context[0] for item in items if not item.answers} == {"It's old (1900)."}
    assert sum(bool(item.answers) for item in items) == len(items) / 2
    articles = [
        {"title": t, "paragraphs": [{"context": t, "qas": [{"question": "q", "answers": []}]}]}
        for t in TITLES
    ]
    write(data / "squad2/dev-v2.0.json", {"data": articles})
    parts = [
        item.context[0]
        for split in ("dev", "test")
        for item in DATASETS["squad2"](data, split, 0).items
    ]
    assert sorted(parts) == sorted(TITLES)


def test_a_size_sweep_is_plotted(data, cli, hosted):
    rows = [{"input": "who", "passages": [{"title": t, "text": "It is old."}]} for t in TITLES]
    write(data / "clapnq/clapnq_dev_unanswerable.jsonl", rows)
    models = ["-m", hosted, "-m", "openai:gpt-4o"]
    cli("eval", "clapnq", *models, "--limit", 4, "--data-dir", data, "--html", "r.html")
    assert (data / "r.html").read_text().count("<svg") == 5


def test_downloads_are_verified_and_cached(tmp_path, monkeypatch):
    name, served = (
        "squad2/dev-v2.0.json",
        tmp_path / "site/chrischute/squad/85623ad/data/dev-v2.0.json",
    )
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("FAITHCHAIN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(sources, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(
            sources, "checksums", lambda: {name: hashlib.sha256(b"[1]").hexdigest()}
        )
        write(served, [2])
        with pytest.raises(FaithchainError, match="does not match"):
            sources.fetch(name, None)
        write(served, [1])
        write(left_by_a_kill := tmp_path / "cache/data/squad2/tmpk3x9", [])
        assert sources.fetch(name, None).read_bytes() == b"[1]"
        assert not left_by_a_kill.exists()
        server.shutdown()
    assert sources.fetch(name, None).read_bytes() == b"[1]"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", b"[" * 100_000), ("a.jsonl.gz", gzip.compress(b"[1]")[:10] + b"\xff" * 20)],
    ids=["deep", "garbled"],
)
def test_a_damaged_dataset_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FaithchainError, match="Get a fresh copy"):
        sources.read_json(tmp_path / name)
