"""The default chain on real conversations and on courtesies, beside the ordinary RAG prompt.

python -m evals.conversations DATA_DIR [mtrag | ordinary | courtesies] [--limit N] [--show]

MTRAG's turns are decided by a head that never saw their domain. `--show` prints each reply with
the reference answer, for a model to grade. Replies are kept in evals/runs, so a run resumes.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from langchain_core.messages import HumanMessage

from evals.judge import answerability, sources, turns
from evals.judge.features import cached
from evals.judge.fitting import balanced_accuracy, share
from faithchain import AbstainingQAChain, __version__
from faithchain.core import steps
from faithchain.core.question import Question
from faithchain.evaluation.methods import ORDINARY_PROMPT, says_it_cannot
from faithchain.evaluation.task import shuffled
from faithchain.models.local.embedded.judge import embedded_judge
from faithchain.prompts import chat


def as_input(question: Question) -> dict[str, Any]:
    return {
        "question": question.text,
        "context": [each.text for each in question.passages],
        "chat_history": [
            message
            for each in question.history
            for message in [("human", each.question), ("ai", each.reply)]
        ],
    }


def ours(chain: AbstainingQAChain, question: Question) -> tuple[bool, str]:
    answer = chain.invoke(as_input(question))
    return answer.abstained, "\n  withheld: ".join(
        [answer.text, *(c.text for c in answer.withheld)]
    )


def ordinary(chain: AbstainingQAChain, question: Question) -> tuple[bool, str]:
    context = question.lay_out(question.passages)
    *history, _ = chat.conversation(chain.pipeline.template.build_input(question, context))
    asked = HumanMessage(ORDINARY_PROMPT.format(context=context, question=question.text))
    text = steps.run(chain.pipeline.writer.write([*history, asked], {})).text
    return says_it_cannot(text), text


def mtrag(data_dir: Path, method: str, limit: int | None, *, show: bool) -> None:
    chain, ask = AbstainingQAChain(), ordinary if method == "ordinary" else ours
    heads = answerability.held_out(turns.labelled(data_dir)) if ask is ours else []
    declined: dict[bool, list[bool]] = {True: [], False: []}
    for row, question, is_answered in shuffled([*sources.mtrag(data_dir)], 0)[:limit]:
        if heads:
            fold = answerability.MTRAG_FOLDS[f"mtrag {row['Collection']}"]
            embedded_judge().answerability_head = heads[fold]
        declines, text = cached(partial(ask, chain, question), __version__, method, row["task_id"])
        declined[is_answered].append(declines)
        if show and is_answered:
            reference = row["targets"][0]["text"]
            print(f"{row['task_id']}: {question.text}\n  true: {reference}\n  gave: {text}")
    print(f"Balanced accuracy {balanced_accuracy(declined[True], declined[False])}")
    print(f"Declined: answerable {share(declined[True])}, unanswerable {share(declined[False])}")


def courtesies(*, show: bool) -> None:
    """Model-written greetings, thanks and actions that no head was fitted on."""
    chain, kept = AbstainingQAChain(), []
    for _, question, _ in sources.written(sources.EVALS / "courtesies.jsonl"):
        declines, text = cached(partial(ours, chain, question), __version__, as_input(question))
        kept.append(not declines)
        if show:
            print(f"{question.text}\n  gave: {text}")
    print(f"Not refused: {share(kept)}")


def main(
    data_dir: Path,
    name: Annotated[str, typer.Argument()] = "mtrag",
    limit: int | None = None,
    show: bool = False,
) -> None:
    if name == "courtesies":
        courtesies(show=show)
    else:
        mtrag(data_dir, name, limit, show=show)


if __name__ == "__main__":
    typer.run(main)
