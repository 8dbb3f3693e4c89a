"""LangChain components that answer from your documents, or say "I don't know"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faithchain.adapters.chain import AbstainingQAChain as AbstainingQAChain
    from faithchain.adapters.checker import AnswerChecker as AnswerChecker
    from faithchain.adapters.drop_ins import (
        create_faithful_documents_chain as create_faithful_documents_chain,
    )
    from faithchain.adapters.drop_ins import (
        create_faithful_retrieval_chain as create_faithful_retrieval_chain,
    )
    from faithchain.adapters.middleware import FaithfulnessMiddleware as FaithfulnessMiddleware
    from faithchain.core.answer import Answer as Answer
    from faithchain.core.answer import Claim as Claim
    from faithchain.core.answer import Evidence as Evidence
    from faithchain.core.errors import AbstainedError as AbstainedError
    from faithchain.core.errors import FaithchainError as FaithchainError
    from faithchain.core.errors import ModelReplyError as ModelReplyError
    from faithchain.core.errors import UsageError as UsageError
    from faithchain.demonstrations.counterfactuals import (
        make_counterfactuals as make_counterfactuals,
    )
    from faithchain.demonstrations.selector import (
        CounterfactualExampleSelector as CounterfactualExampleSelector,
    )
    from faithchain.evaluation.instructions import search_instruction as search_instruction
    from faithchain.evaluation.run import evaluate as evaluate
    from faithchain.judging.calibration import Calibration as Calibration
    from faithchain.prompts.template import OpinionPromptTemplate as OpinionPromptTemplate

__version__ = "0.5.0"

# Each name is imported on first use, so that nobody pays for LangGraph, Chroma or torch unasked.
_MODULES = {
    "AbstainedError": "core.errors",
    "AbstainingQAChain": "adapters.chain",
    "Answer": "core.answer",
    "AnswerChecker": "adapters.checker",
    "Calibration": "judging.calibration",
    "Claim": "core.answer",
    "CounterfactualExampleSelector": "demonstrations.selector",
    "Evidence": "core.answer",
    "FaithchainError": "core.errors",
    "FaithfulnessMiddleware": "adapters.middleware",
    "ModelReplyError": "core.errors",
    "OpinionPromptTemplate": "prompts.template",
    "UsageError": "core.errors",
    "create_faithful_documents_chain": "adapters.drop_ins",
    "create_faithful_retrieval_chain": "adapters.drop_ins",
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
