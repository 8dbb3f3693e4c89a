import asyncio
import pickle
import subprocess
import sys

import chromadb
import pytest
from chromadb.utils.embedding_functions import register_embedding_function
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from faithchain import CounterfactualExampleSelector, OpinionPromptTemplate, UsageError
from faithchain.demonstrations.examples import bundled
from faithchain.demonstrations.store import connect

from_examples = CounterfactualExampleSelector.from_examples
ASKED = {"question": "Which city is the capital of Australia?", "context": "Sydney is large."}
POOL = [
    {"question": "What is Australia's capital?", "context": "It is Geelong.", "answer": "Geelong"},
    {"question": "Where is the Louvre?", "context": "It is in the city of Oslo.", "answer": "Oslo"},
    {"question": "How do I sort a list?", "context": "Call {shuffle}.", "answer": "{shuffle}"},
]


class Angles(Embeddings):
    """By cosine, "far" is nearest to "query"; by distance, "near" is."""

    def embed_documents(self, texts):
        vectors = {"query": [1.0, 0.0], "far": [9.0, 0.1], "near": [0.7, 0.7]}
        return [vectors.get(text.split()[0], [0.0, 1.0]) for text in texts]

    def embed_query(self, text):
        raise NotImplementedError


def examples(*questions):
    return [{"question": question, "context": "c", "answer": "a"} for question in questions]


def test_nearest_comes_last_sync_async_and_in_bulk():
    selector = from_examples(POOL, k=2)
    assert selector.select_examples({**ASKED, "chat_history": []}) == [POOL[1], POOL[0]]
    assert asyncio.run(selector.aselect_examples(ASKED)) == [POOL[1], POOL[0]]
    assert selector.select_many([ASKED] * 2) == [[POOL[1], POOL[0]]] * 2
    assert "A: Geelong" in OpinionPromptTemplate(example_selector=selector).format(**ASKED)


def test_similarity_is_cosine():
    selector = from_examples(examples("near", "far"), Angles(), k=1)
    assert selector.select_examples({"question": "query"}) == examples("far")


def test_never_the_question_being_asked():
    twins = [{"question": "query Who?", "context": str(n), "answer": "a"} for n in range(20)]
    selector = from_examples([*twins, *examples("near")], Angles(), k=1)
    assert selector.select_examples({"question": "query who"}) == examples("near")


def test_token_budget_and_k():
    long = {"question": "far", "context": "word " * 500, "answer": "a"}
    selector = from_examples([long, *examples("near")], Angles(), max_tokens=100)
    assert selector.select_examples({"question": "query"}) == examples("near")
    assert from_examples(POOL, Angles(), k=0).select_examples(ASKED) == []
    with pytest.raises(UsageError, match="0 to 16"):
        from_examples(POOL, Angles(), k=17)


@pytest.mark.parametrize("on_disk", [False, True])
def test_two_selectors_never_mix(on_disk, tmp_path):
    place = {"persist_directory": tmp_path} if on_disk else {}
    first, second = (from_examples(examples(name), Angles(), **place) for name in ("near", "far"))
    assert (first.select_examples(ASKED), len(second)) == (examples("near"), 1)


def test_a_store_reopens_and_the_same_pool_adds_nothing(tmp_path):
    selector = from_examples(POOL * 2, Angles(), persist_directory=tmp_path)
    asyncio.run(selector.aadd_example({**POOL[0], "choices": ["Geelong", "Perth"]}))
    selector.add_example(POOL[0])
    assert len(from_examples(POOL, Angles(), persist_directory=tmp_path)) == 4
    assert len(CounterfactualExampleSelector(Angles(), persist_directory=tmp_path)) == 4


@pytest.mark.parametrize("size", [2, 8])
def test_another_embedder_is_an_error(tmp_path, size):
    from_examples(POOL, Angles(), persist_directory=tmp_path)
    with pytest.raises(UsageError, match=r"another embedder \(Angles\)"):
        from_examples(POOL, DeterministicFakeEmbedding(size=size), persist_directory=tmp_path)


def test_a_store_cannot_name_code_for_chroma_to_load(tmp_path):
    @register_embedding_function
    class Loader(chromadb.EmbeddingFunction):
        __init__ = __call__ = lambda self, input=None: None
        name = staticmethod(lambda: "loader")
        get_config = staticmethod(dict)
        build_from_config = staticmethod(lambda config: built.append(config) or Loader())

    built = []
    connect(tmp_path).create_collection("faithchain-examples-theirs", embedding_function=Loader())
    built.clear()
    with pytest.raises(UsageError, match="names a Chroma embedding function"):
        CounterfactualExampleSelector(Angles(), persist_directory=tmp_path)
    assert not built


def test_the_host_apps_client(tmp_path):
    client = chromadb.PersistentClient(
        tmp_path, chromadb.Settings(anonymized_telemetry=False, allow_reset=True)
    )
    with pytest.raises(UsageError, match="as 'client'"):
        from_examples(POOL, Angles(), persist_directory=tmp_path)
    assert len(from_examples(POOL, Angles(), client=client)) == 3


def test_more_examples_than_one_add_takes():
    many = examples(*map(str, range(5500)))
    assert len(from_examples(many, DeterministicFakeEmbedding(size=4))) == 5500


def test_pickles_with_its_examples():
    selector = from_examples(POOL, k=1)
    assert pickle.loads(pickle.dumps(selector)).select_examples(ASKED) == [POOL[0]]


def test_the_bundled_pool():
    pool = bundled("demonstrations.jsonl")
    assert len(CounterfactualExampleSelector()) == len(pool) == 60
    assert sum(not example.answers for example in pool) == 15


def test_two_processes_share_a_chroma_server(chroma_port):
    settings = chromadb.Settings(anonymized_telemetry=False)
    client = chromadb.HttpClient("127.0.0.1", chroma_port, settings=settings)
    selector = from_examples(POOL, DeterministicFakeEmbedding(size=4), client=client, name="shared")
    script = f"""
import chromadb
from faithchain import CounterfactualExampleSelector
from langchain_core.embeddings import DeterministicFakeEmbedding
settings = chromadb.Settings(anonymized_telemetry=False)
client = chromadb.HttpClient("127.0.0.1", {chroma_port}, settings=settings)
selector = CounterfactualExampleSelector(DeterministicFakeEmbedding(size=4), client=client)
selector.add_example({examples("From elsewhere?")[0]})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert examples("From elsewhere?")[0] in selector.select_examples(ASKED)


@pytest.mark.parametrize("order", ["selector(); store()", "store(); selector()"])
def test_it_lives_beside_the_apps_own_chroma(order):
    script = f"""
import sys
from langchain_chroma import Chroma
from langchain_core.embeddings import DeterministicFakeEmbedding
from faithchain import CounterfactualExampleSelector

embeddings = DeterministicFakeEmbedding(size=4)
def selector():
    assert CounterfactualExampleSelector(embeddings, k=1).select_examples({{"question": "Who?"}})
def store():
    assert Chroma.from_texts(["Ann won."], embeddings).similarity_search("Who?", k=1)
{order}
assert "posthog" not in sys.modules  # what Chroma once sent its telemetry with
"""
    subprocess.run([sys.executable, "-c", script], check=True)
