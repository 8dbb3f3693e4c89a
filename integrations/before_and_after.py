"""Measure a conversational app before and after the swap."""

import sys
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.runnables import RunnableLambda

from faithchain import create_faithful_documents_chain, evaluate
from integrations.shared import PROMPT, SAMPLE, sample_retriever

llm = init_chat_model(sys.argv[1], temperature=0)

# A follow-up is searched for together with the question before it.
query = RunnableLambda[dict[str, Any], str](
    lambda turn: " ".join([*(each.text for each in turn["chat_history"][-2:-1]), turn["input"]])
)
retriever = query | sample_retriever()

before = create_retrieval_chain(retriever, create_stuff_documents_chain(llm, PROMPT))
after = create_retrieval_chain(
    retriever, create_faithful_documents_chain(llm, PROMPT, judge="local")
)

report = evaluate(
    SAMPLE.parent / "integrations" / "conversations.csv",
    apps={"before": before, "after": after},
    limit=int(sys.argv[2]) if sys.argv[2:] else None,
    concurrency=1,
)
print(*report.summary, f"Log: {report.log}", sep="\n")
