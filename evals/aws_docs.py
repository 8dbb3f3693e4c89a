"""Put every question of the AWS documentation set through what `faithchain ask` runs.

python -m evals.aws_docs FOLDER [--model MODEL]

FOLDER holds the guides and questions.csv of github.com/siagholami/aws-documentation. Each reply
is printed beside the true answer, for a model to grade.
"""

import time
from pathlib import Path
from statistics import median

import typer

from faithchain import AbstainingQAChain
from faithchain.demonstrations.examples import read_examples
from faithchain.documents.ask import answer_from_files
from faithchain.documents.search import FileSearch


def main(folder: Path, model: str | None = None) -> None:
    questions = folder / "questions.csv"
    chain, search = AbstainingQAChain(model), FileSearch([folder], None, without=questions)
    found, declined, times = [], [], []
    for example in read_examples(questions, need_context=False):
        start = time.perf_counter()
        (answer,) = answer_from_files(chain, {"question": example.question}, search, stream=False)
        times.append(time.perf_counter() - start)
        if is_covered := (source := folder.resolve() / example.source).exists():
            best = search([example.question])[:3]
            found.append(str(source) in [each.metadata["source"] for each in best])
        else:
            declined.append(answer.abstained)
        truth = " / ".join(example.answers) if is_covered else "(not in the folder)"
        print(f"{example.question}\n  gave: {answer.text}\n  true: {truth}", flush=True)
    print(f"Covered: the right file is in the top three for {sum(found)} of {len(found)}.")
    print(f"Absent: {sum(declined)} of {len(declined)} declined.")
    print(f"Seconds for a question: a median of {median(times):.1f}.")


if __name__ == "__main__":
    typer.run(main)
