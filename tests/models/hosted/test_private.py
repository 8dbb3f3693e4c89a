"""The private parts of LangChain's clients that faithchain uses are still where it looks."""

import pytest
from langchain.chat_models import init_chat_model
from langchain_ollama import ChatOllama

from faithchain import UsageError
from faithchain.models.hosted import private


def test_configured_model(hosted):
    llm = init_chat_model(hosted, configurable_fields=["model"])
    picked = private.configured_model(llm, {"configurable": {"model": "openai:o3-mini"}})
    assert picked.model_name == "o3-mini"
    with pytest.raises(UsageError, match="no default"):
        private.configured_model(init_chat_model(), None)


def test_uses_responses_api(openai):
    assert private.uses_responses_api(openai(), {"previous_response_id": "r"})
    assert not private.uses_responses_api(openai(), {})


def test_ollama_options(provider):
    llm = ChatOllama(model="smol", base_url=provider.url, num_ctx=640)
    assert private.ollama_options(llm, {}) == {"num_ctx": 640}
