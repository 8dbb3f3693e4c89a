"""Each way into the pipeline, set up for the same turn."""

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda

from faithchain import (
    AbstainingQAChain,
    FaithfulnessMiddleware,
    create_faithful_documents_chain,
    create_faithful_retrieval_chain,
)

PROMPT = ChatPromptTemplate([("system", "Be brief.\n{context}"), ("human", "{input}")])
QUESTION = "Who sang the song, and when did it open?"


def ways_in(llm, context, options, question=QUESTION):
    """Yield a Runnable, its input, what it streams with, and how to read a result and a stream."""
    values = {"input": question, "context": [Document(context)]}
    yield AbstainingQAChain(llm, **options), values, {}, str, lambda states: str(states[-1])
    yield create_faithful_documents_chain(llm, PROMPT, **options), values, {}, str, "".join
    yield (
        create_faithful_retrieval_chain(
            RunnableLambda(lambda _: values["context"]), llm, **options
        ),
        {"input": question},
        {},
        lambda result: result["answer"],
        lambda chunks: "".join(chunk.get("answer", "") for chunk in chunks),
    )
    messages = [
        HumanMessage(question),
        AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "abcdef123"}]),
        ToolMessage(context, name="search", tool_call_id="abcdef123"),
    ]
    yield (
        create_agent(llm, middleware=[FaithfulnessMiddleware(**options)]),
        {"messages": messages},
        {"stream_mode": "messages"},
        lambda result: result["messages"][-1].text,
        lambda chunks: "".join(chunk.text for chunk, _ in chunks),
    )
