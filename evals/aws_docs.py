"""Put every question of the AWS documentation set through `faithchain ask`.

python -m evals.aws_docs FOLDER [--model MODEL]

FOLDER holds the guides and questions.csv of github.com/siagholami/aws-documentation. The command
runs in this process, so the model loads once. Each reply is printed beside the true answer.
"""

import io
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

import typer

from faithchain import Answer
from faithchain.cli.ask import ask
from faithchain.demonstrations.examples import is_correct, read_examples


def main(folder: Path, model: str | None = None) -> None:
    covered, absent, times = [], [], []
    for example in read_examples(folder / "questions.csv", need_context=False):
        start = time.perf_counter()
        with redirect_stdout(io.StringIO()) as printed:
            ask(example.question, [folder], model, json=True)
        times.append(time.perf_counter() - start)
        answer = Answer.model_validate_json(printed.getvalue())
        if is_covered := (folder / example.source).exists():
            covered.append(not answer.abstained and is_correct(example, answer.text))
        else:
            absent.append(answer.abstained)
        truth = " / ".join(example.answers) if is_covered else "(not in the folder)"
        print(
            f"{example.question}\n  gave ({answer.p_idk}): {answer.text}\n  true: {truth}",
            flush=True,
        )
    print(f"Covered: {sum(covered)} of {len(covered)} match the true answer's words.")
    print(f"Absent: {sum(absent)} of {len(absent)} declined.")
    print(
        f"Seconds: {times[0]:.1f} for the first question, then a median of {median(times[1:]):.1f}."
    )


if __name__ == "__main__":
    typer.run(main)
