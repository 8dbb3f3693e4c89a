"""`faithchain ask`."""

import sys
from typing import Annotated

from typer import Argument, Option

from faithchain.cli import options
from faithchain.cli.answers import print_answer
from faithchain.cli.output import show


def ask(
    question: Annotated[str, Argument(help="The question, in quotes.")],
    paths: options.Paths,
    model: options.Model = None,
    judge: options.Judge = None,
    choice: Annotated[list[str] | None, Option(help="An option to choose from. Repeat it.")] = None,
    embeddings: options.Embeddings = None,
    calibration: options.CalibrationFile = None,
    threshold: options.Threshold = None,
    json: options.Json = False,
) -> None:
    """Answer a question from your files, or say "I don't know"."""
    from faithchain.adapters.chain import AbstainingQAChain
    from faithchain.documents.ask import answer_from_files
    from faithchain.documents.search import FileSearch

    chain = AbstainingQAChain(model, judge=judge, calibration=calibration, threshold=threshold)
    if chain.pipeline.writer.method == "exact":
        from faithchain.models.local.shared import expect_one_question

        expect_one_question()
    values = {"question": question, "choices": choice}
    # A server's check of a stream takes a call for each sentence.
    stream = not json and sys.stdout.isatty()
    states = answer_from_files(chain, values, FileSearch(paths, embeddings), stream=stream)
    if json:
        show(next(states).model_dump_json(indent=2))
    elif (answer := print_answer(states, "--json")).p_idk is not None:
        kind = "calibrated" if answer.calibrated else "uncalibrated"
        show(f"P(the documents don't say) = {answer.p_idk:.2f}, {kind}")
