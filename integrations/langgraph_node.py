"""A LangGraph node that routes on whether the documents answered."""

import sys
from typing import Any, TypedDict

from langgraph.graph import END, StateGraph

from faithchain import create_faithful_retrieval_chain
from integrations.shared import ANSWERABLE, UNANSWERABLE, sample_retriever

chain = create_faithful_retrieval_chain(sample_retriever(), sys.argv[1])


class State(TypedDict, total=False):
    input: str
    answer: str
    abstained: bool


def answer(state: State) -> dict[str, Any]:
    result = chain.invoke({"input": state["input"]})
    return {"answer": result["answer"], "abstained": result["abstained"]}


def hand_over(state: State) -> State:
    return {"answer": f"{state['answer']}. Your question goes to a person."}


graph = StateGraph(State).add_node(answer).add_node(hand_over).set_entry_point("answer")
graph.add_conditional_edges("answer", lambda state: "hand_over" if state["abstained"] else END)
app = graph.compile()

for question in (ANSWERABLE, UNANSWERABLE):
    print(app.invoke(State(input=question))["answer"])
