"""The default chain on real conversations and on courtesies, beside the ordinary RAG prompt.

python -m evals.conversations DATA_DIR [mtrag | ordinary | courtesies | languages] [--limit N]

The shipped judge was fitted on MTRAG, so `evals.judge` measures its decisions, and "mtrag" only
prints the answerable turns' replies beside the reference, for a model to grade. Replies are kept in
evals/runs, so a run resumes.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from langchain_core.messages import HumanMessage

from evals.cache import cached
from evals.judge import sources, turns
from evals.judge.fitting import balanced_accuracy, share
from faithchain import AbstainingQAChain, ModelReplyError, __version__
from faithchain.core import steps
from faithchain.core.question import Question
from faithchain.evaluation.methods import ORDINARY_PROMPT, says_it_cannot
from faithchain.evaluation.task import shuffled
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
    """Whether the user is left with no answer, and the reply with what was withheld from it."""
    try:
        answer = chain.invoke(as_input(question))
    except ModelReplyError as error:
        return True, f"(error) {error}"
    return answer.abstained, "\n  withheld: ".join(
        [answer.text, *(c.text for c in answer.withheld)]
    )


def ordinary(chain: AbstainingQAChain, question: Question) -> tuple[bool, str]:
    context = question.lay_out(question.passages)
    *history, _ = chat.conversation(chain.pipeline.template.build_input(question, context))
    asked = HumanMessage(ORDINARY_PROMPT.format(context=context, question=question.text))
    text = steps.run(chain.pipeline.writer.write([*history, asked], {})).text
    return says_it_cannot(text), text


def replies(data_dir: Path, limit: int | None) -> None:
    chain = AbstainingQAChain()
    answerable = [each[:2] for each in shuffled([*sources.mtrag(data_dir)], 0) if each[2]]
    for number, (row, question) in enumerate(answerable[:limit], 1):
        _, text = cached(partial(ours, chain, question), __version__, row["task_id"])
        reference = row["targets"][0]["text"]
        print(f"{number}. {question.text}\n  true: {reference}\n  gave: {text}", flush=True)


def ordinary_decisions(data_dir: Path, limit: int | None) -> None:
    chain = AbstainingQAChain()
    declined: dict[bool, list[bool]] = {True: [], False: []}
    for row, question, is_answered in shuffled([*sources.mtrag(data_dir)], 0)[:limit]:
        declines, _ = cached(partial(ordinary, chain, question), "ordinary", row["task_id"])
        declined[is_answered].append(declines)
    print(f"Balanced accuracy {balanced_accuracy(declined[True], declined[False])}")
    print(f"Declined: answerable {share(declined[True])}, unanswerable {share(declined[False])}")


def languages(data_dir: Path, limit: int | None) -> None:
    """NoMIRACL's near misses. The embedded judge reads the Spanish, and the writer the Chinese."""
    pipeline = AbstainingQAChain().pipeline
    for language in ("es", "zh"):
        declined: dict[str, list[bool]] = {"answerable": [], "unanswerable": []}
        for turn in turns.nomiracl(data_dir, language, limit or 60):
            declined[turn.kind].append(steps.run(pipeline.decide(turn.question, {})).declines)
        # The published Spanish rows that answer come without their passages.
        shares = [f"{kind} {share(each)}" for kind, each in declined.items() if each]
        print(f"Declined in {language}:", *shares)


def courtesies() -> None:
    """Model-written greetings, thanks and actions that no head was fitted on."""
    chain, kept = AbstainingQAChain(), []
    for _, question, _ in sources.written(sources.EVALS / "courtesies.jsonl"):
        declines, text = cached(partial(ours, chain, question), __version__, as_input(question))
        kept.append(not declines)
        print(f"{question.text}\n  gave: {text}", flush=True)
    print(f"Not refused: {share(kept)}")


def main(
    data_dir: Path,
    name: Annotated[str, typer.Argument()] = "mtrag",
    limit: int | None = None,
) -> None:
    if name == "courtesies":
        courtesies()
    else:
        jobs = {"mtrag": replies, "ordinary": ordinary_decisions, "languages": languages}
        jobs[name](data_dir, limit)


if __name__ == "__main__":
    typer.run(main)
