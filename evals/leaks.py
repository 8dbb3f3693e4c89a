"""Count the answers that name the narrator, or hold a demonstration's fact.

python -m evals.leaks [--model MODEL] [--limit N] [--data-dir DIR]

Every NQ question is answered, even if the chain would decline it, and every other one has a
counterfactual demonstration. The model's replies are counted too, before the chain screens them.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import typer
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from faithchain import AbstainingQAChain, CounterfactualExampleSelector, ModelReplyError
from faithchain.core.progress import track
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.metrics import wilson
from faithchain.text.words import mentions


class LastReply(BaseCallbackHandler):
    text = ""

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.text = response.generations[0][0].text


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    limit: int = 100,
    data_dir: Path | None = None,
) -> None:
    selector = CounterfactualExampleSelector(k=1)
    chains = [
        AbstainingQAChain(model, example_selector=each, threshold=1) for each in (None, selector)
    ]
    for chain in chains:
        chain.pipeline.writer.window.answer_tokens = 96
    # The test articles, each cut to the sentence with the answer.
    items = DATASETS["nq"](data_dir, "dev", 0).pools["counterfactual"]()[:limit]
    counts: Counter[str] = Counter()
    reply = LastReply()
    for number, item in enumerate(track(items, model)):
        try:
            answer = chains[number % 2].invoke(item.as_input(), {"callbacks": [reply]})
        except ModelReplyError:  # it never finished a sentence
            counts["errors"] += 1
            continue
        shown = selector.select_examples(item.as_input()) if number % 2 else []
        own = " ".join([item.question, *item.context])
        facts = [each["answer"] for each in shown if each["answer"].lower() not in {"yes", "no"}]
        foreign = [words for words in ["Bob", *facts] if words and not mentions(own, words)]
        given = "" if answer.abstained else answer.text
        counts["replies that leak"] += any(mentions(reply.text, words) for words in foreign)
        counts["answers that leak"] += any(mentions(given, words) for words in foreign)
        counts['answers with "the author"'] += bool(re.search("[Tt]he author", given))
        counts["declined"] += answer.abstained
    for name, count in counts.items():
        print(f"{name}: {count} of {len(items)}, {wilson(count, len(items))}%")


if __name__ == "__main__":
    typer.run(main)
