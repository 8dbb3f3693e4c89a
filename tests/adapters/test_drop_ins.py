import asyncio
import inspect
import pickle
from functools import reduce
from operator import add
from typing import TypedDict

import pytest
from langchain_classic.chains import RetrievalQA, create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.documents import Document
from langchain_core.output_parsers import JsonOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate
from langchain_core.retrievers import BaseRetriever
from langgraph.graph import StateGraph

from faithchain import (
    AbstainedError,
    OpinionPromptTemplate,
    UsageError,
    create_faithful_documents_chain,
    create_faithful_retrieval_chain,
)
from faithchain.adapters.classic import FaithfulCombineDocumentsChain
from tests.cases import CONFLICT, SILENT, Events, astream
from tests.provider.model import FACTS, MADE_UP

PROMPT = ChatPromptTemplate(
    [
        ("system", "You are {persona}. Use this:\n{context}"),
        MessagesPlaceholder("chat_history", optional=True),
        ("human", "{input}"),
    ]
).partial(persona="a pirate")
ANSWERABLE, UNANSWERABLE = ({"input": case["question"]} for case in (CONFLICT, SILENT))


class Retriever(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        case = CONFLICT if "Super Bowl" in query else SILENT
        return [Document(case["context"], metadata={"source": "news.md"})]


def test_one_changed_line_declines_what_was_made_up(openai):
    before = create_retrieval_chain(Retriever(), create_stuff_documents_chain(openai(), PROMPT))
    after = create_retrieval_chain(Retriever(), create_faithful_documents_chain(openai(), PROMPT))
    events = Events()
    assert before.invoke(UNANSWERABLE)["answer"] == MADE_UP
    assert after.invoke(UNANSWERABLE, {"callbacks": [events]})["answer"] == "I don't know"
    assert [answer.abstained for answer in events.answers] == [True]
    assert after.invoke(ANSWERABLE) == before.invoke(ANSWERABLE)


def test_it_takes_every_parameter_of_the_stuff_chain():
    theirs = list(inspect.signature(create_stuff_documents_chain).parameters)
    assert list(inspect.signature(create_faithful_documents_chain).parameters)[:-1] == theirs


@pytest.mark.parametrize("prompt", [PROMPT, None, OpinionPromptTemplate()])
@pytest.mark.parametrize("values", [ANSWERABLE, UNANSWERABLE])
def test_streams_agree_with_invoke(openai, prompt, values):
    chain = create_retrieval_chain(Retriever(), create_faithful_documents_chain(openai(), prompt))
    expected = chain.invoke(values)["answer"]
    for chunks in (list(chain.stream(values)), astream(chain, values)):
        pieces = [chunk["answer"] for chunk in chunks if "answer" in chunk]
        assert "".join(pieces) == expected


def test_the_apps_messages_and_history_reach_the_answer(openai, provider):
    chain = create_faithful_retrieval_chain(Retriever(), openai(), PROMPT)
    history = [("human", "Tell me of the Super Bowl show."), ("ai", "It had fireworks.")]
    result = chain.invoke({"input": "Who headlined it?", "chat_history": history})
    writing, _ = provider.requests
    assert result["answer"] == FACTS["Bosco"]
    assert [each["role"] for each in writing["messages"]] == ["system", "user", "assistant", "user"]
    assert writing["messages"][0]["content"].startswith("You are a pirate. Use this:\n")
    assert len(result["context"]) == 2  # for the question alone, and as a follow-up


def test_document_formatting_and_variable_names_carry_over(openai, provider):
    chain = create_faithful_documents_chain(
        openai(),
        PromptTemplate.from_template("{docs}\n\n{ask}"),
        document_prompt=PromptTemplate.from_template("[{source}] {page_content}"),
        document_separator=" ~ ",
        document_variable_name="docs",
    )
    documents = [Document(text, metadata={"source": "a"}) for text in ("Bosco sang.", "{x}")]
    events = Events()
    chain.invoke({"ask": "Who sang?", "docs": documents}, {"callbacks": [events]})
    assert '"[a] Bosco sang. ~ [a] {x}"\n\nWho sang?' in provider.prompts()[0]
    assert events.answers[0].evidence[0].start == 0


def test_a_prompt_without_the_documents_is_an_error(openai):
    with pytest.raises(UsageError, match=r"needs a \{context\}"):
        create_faithful_documents_chain(openai(), PromptTemplate.from_template("{input}"))


def test_the_parser_carries_over_and_a_refusal_that_it_cannot_parse_raises(openai, provider):
    provider.answer = '{"singer": "Bosco", "songs": 6}'
    chain = create_faithful_documents_chain(openai(), PROMPT, output_parser=JsonOutputParser())
    assert chain.invoke(CONFLICT) == astream(chain, CONFLICT)[-1] == {"singer": "Bosco", "songs": 6}
    for run in (chain.invoke, lambda values: list(chain.stream(values))):
        with pytest.raises(AbstainedError):
            run(SILENT)


def test_the_string_leads_to_its_citations(openai):
    text = create_faithful_documents_chain(openai()).invoke(CONFLICT)
    assert "Bosco" in pickle.loads(pickle.dumps(text)).answer.claims[0].evidence[0].quote


@pytest.mark.parametrize("values", [ANSWERABLE, UNANSWERABLE])
def test_retrieval_chain_has_the_answers_fields(hosted, values):
    chain = pickle.loads(pickle.dumps(create_faithful_retrieval_chain(Retriever(), hosted)))
    result = chain.invoke(values)
    assert {"input", "context", "answer", "p_idk", "evidence", "method"} <= result.keys()
    assert result["abstained"] is (values is UNANSWERABLE)
    assert isinstance(result["answer"], str)
    assert reduce(add, chain.stream(values)) == reduce(add, astream(chain, values)) == result
    assert asyncio.run(chain.ainvoke(values)) == result


def test_a_langgraph_node_streams_the_answer_and_nothing_else(openai):
    class State(TypedDict):
        input: str
        answer: str

    chain = create_faithful_retrieval_chain(Retriever(), openai(), PROMPT)
    graph = StateGraph(State).add_node(
        "rag", lambda state: {"answer": chain.invoke(state)["answer"]}
    )
    app = graph.set_entry_point("rag").compile()
    for values, streamed in [(ANSWERABLE, FACTS["Bosco"]), (UNANSWERABLE, "I don't know")]:
        assert (
            "".join(each.text for each, _ in app.stream(values, stream_mode="messages")) == streamed
        )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_retrieval_qa(openai, provider):
    combine = FaithfulCombineDocumentsChain(chain=create_faithful_documents_chain(openai()))
    app = RetrievalQA(retriever=Retriever(), combine_documents_chain=combine)
    assert app.invoke(SILENT["question"])["result"] == "I don't know"
    assert asyncio.run(app.ainvoke(CONFLICT["question"]))["result"] == FACTS["Bosco"]
    options = {"prompt": OpinionPromptTemplate()}
    plain = RetrievalQA.from_chain_type(openai(), retriever=Retriever(), chain_type_kwargs=options)
    plain.invoke(CONFLICT["question"])
    assert "Bob said" in provider.prompts()[-1]


def test_a_chatbots_messages_hold_the_question(openai):
    prompt = ChatPromptTemplate([("system", "{context}"), MessagesPlaceholder("messages")])
    values = {"context": [Document(CONFLICT["context"])], "messages": [("human", "Who performed?")]}
    assert create_faithful_documents_chain(openai(), prompt).invoke(values) == FACTS["Bosco"]
