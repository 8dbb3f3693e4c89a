"""LangChain components that answer from your documents, or say "I don't know"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faithchain.abstention.calibration import Calibration as Calibration
    from faithchain.adapters.chains import (
        create_faithful_documents_chain as create_faithful_documents_chain,
    )
    from faithchain.adapters.chains import (
        create_faithful_retrieval_chain as create_faithful_retrieval_chain,
    )
    from faithchain.adapters.middleware import FaithfulnessMiddleware as FaithfulnessMiddleware
    from faithchain.answer import Answer as Answer
    from faithchain.answer import Evidence as Evidence
    from faithchain.chain import AbstainingQAChain as AbstainingQAChain
    from faithchain.demonstrations.counterfactuals import (
        make_counterfactuals as make_counterfactuals,
    )
    from faithchain.demonstrations.selector import (
        CounterfactualExampleSelector as CounterfactualExampleSelector,
    )
    from faithchain.errors import AbstainedError as AbstainedError
    from faithchain.errors import FaithchainError as FaithchainError
    from faithchain.errors import ModelReplyError as ModelReplyError
    from faithchain.errors import UsageError as UsageError
    from faithchain.evaluation.instructions import search_instruction as search_instruction
    from faithchain.evaluation.run import evaluate as evaluate
    from faithchain.prompts.template import OpinionPromptTemplate as OpinionPromptTemplate

__version__ = "0.3.0"

# Each name is imported on first use, so that nobody pays for LangGraph, Chroma or torch unasked.
_MODULES = {
    "AbstainedError": "errors",
    "AbstainingQAChain": "chain",
    "Answer": "answer",
    "Calibration": "abstention.calibration",
    "CounterfactualExampleSelector": "demonstrations.selector",
    "Evidence": "answer",
    "FaithchainError": "errors",
    "FaithfulnessMiddleware": "adapters.middleware",
    "ModelReplyError": "errors",
    "OpinionPromptTemplate": "prompts.template",
    "UsageError": "errors",
    "create_faithful_documents_chain": "adapters.chains",
    "create_faithful_retrieval_chain": "adapters.chains",
    "evaluate": "evaluation.run",
    "make_counterfactuals": "demonstrations.counterfactuals",
    "search_instruction": "evaluation.instructions",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'faithchain' has no attribute {name!r}")
    return getattr(import_module(f"faithchain.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
