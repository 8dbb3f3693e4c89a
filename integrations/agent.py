"""An agent whose final answers follow what its search tool found."""

import sys
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentState, before_agent
from langchain.chat_models import init_chat_model
from langchain_core.messages import AIMessage
from langchain_core.tools import create_retriever_tool

from faithchain import FaithfulnessMiddleware
from integrations.shared import ANSWERABLE, UNANSWERABLE, sample_retriever

search = create_retriever_tool(
    sample_retriever(), "search", "Search the handbook.", response_format="content_and_artifact"
)


@before_agent(can_jump_to=["tools"])
def search_first(state: AgentState[Any], runtime: Any) -> dict[str, Any]:
    """Small models forget to call their tools. A capable one needs no such help."""
    call = {"name": "search", "args": {"query": state["messages"][-1].text}, "id": "first"}
    return {"messages": [AIMessage("", tool_calls=[call])], "jump_to": "tools"}


agent = create_agent(
    init_chat_model(sys.argv[1], temperature=0),
    [search],
    middleware=[search_first, FaithfulnessMiddleware(tools=[search], judge="local")],
)

for question in (ANSWERABLE, UNANSWERABLE):
    message = agent.invoke({"messages": [{"role": "user", "content": question}]})["messages"][-1]
    checked = message.response_metadata["faithchain"]
    print(message.text, [each["metadata"] for each in checked["evidence"]])
