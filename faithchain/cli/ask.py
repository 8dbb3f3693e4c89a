"""`faithchain ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from faithchain.cli import options
from faithchain.cli.output import show

if TYPE_CHECKING:
    from faithchain.core.answer import Answer


def ask(
    question: Annotated[str, Argument(help="The question, in quotes.")],
    paths: Annotated[list[Path], Argument(help="Text, Markdown, HTML or PDF files, or folders.")],
    model: options.Model = None,
    judge: options.Judge = None,
    choice: Annotated[list[str] | None, Option(help="An option to choose from. Repeat it.")] = None,
    embeddings: options.Embeddings = None,
    calibration: options.CalibrationFile = None,
    threshold: Annotated[float | None, Option(help="Abstain above this probability.")] = None,
    json: options.Json = False,
) -> None:
    """Answer a question from your files, or say "I don't know"."""
    from faithchain.adapters.chain import AbstainingQAChain
    from faithchain.core.parsing import parse_question
    from faithchain.documents.ask import answer_from
    from faithchain.documents.index import retrieve

    # Mistakes in the arguments are found before the indexing, which can take minutes.
    parse_question({"question": question, "context": "", "choices": choice})
    chain = AbstainingQAChain(model, judge=judge, calibration=calibration, threshold=threshold)
    if chain.pipeline.writer.method == "exact":
        from faithchain.models.local.shared import expect_one_question

        expect_one_question()
    (chunks,), _ = retrieve([question], paths, embeddings)
    answer = answer_from(chain, question, chunks, choice or [])
    show(answer.model_dump_json(indent=2) if json else _for_people(answer))


def _for_people(answer: "Answer") -> str:
    numbers = {(each.document, each.start): n for n, each in enumerate(answer.evidence, 1)}
    text = answer.text
    for claim in reversed(answer.claims):
        marks = "".join(f"[{numbers[each.document, each.start]}]" for each in claim.evidence)
        if marks := marks or "[?]" * (claim.supported is False):
            space = "\n" if claim.text.endswith("```") else " "
            text = f"{text[: claim.end]}{space}{marks}{text[claim.end :]}"
    lines = [text, ""]
    for number, each in enumerate(answer.evidence, 1):
        source = Path(each.metadata["source"])
        place = source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source
        page = f", page {each.metadata['page']}" if "page" in each.metadata else ""
        lines += [f'[{number}] "{each.quote}"', f"    {place}{page}"]
    if any(claim.supported is False for claim in answer.claims):
        lines.append("[?] The documents may not support this.")
    if count := len(answer.withheld):
        lines.append(f"Unsupported sentences withheld: {count}. --json lists them.")
    if answer.truncated:
        lines.append("The model ran out of tokens, so the answer is incomplete.")
    if answer.p_idk is not None:
        kind = "calibrated" if answer.calibrated else "uncalibrated"
        lines.append(f"P(the documents don't say) = {answer.p_idk:.2f}, {kind}")
    return "\n".join(lines).rstrip()
