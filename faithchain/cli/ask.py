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
    from faithchain.documents.ask import answer_from
    from faithchain.documents.index import retrieve
    from faithchain.text.parsing import parse_question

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
    lines = [answer.text]
    for each in answer.evidence:
        source = Path(each.metadata["source"])
        place = source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source
        page = f", page {each.metadata['page']}" if "page" in each.metadata else ""
        lines += [f'  "{each.quote}"', f"  {place}{page}"]
    if answer.p_idk is not None:
        kind = "calibrated" if answer.calibrated else "uncalibrated"
        lines.append(f"P(the documents don't say) = {answer.p_idk:.2f}, {kind}")
    return "\n".join(lines)
