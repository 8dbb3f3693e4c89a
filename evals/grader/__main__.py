"""python -m evals.grader [--grader MODEL]

The replies beside this file are several models' answers to the questions of `evals.other_writing`.
They are model-labelled, and no head was fitted on them.
"""

from collections import defaultdict
from pathlib import Path

import typer

from evals.judge.fitting import share
from faithchain.core.progress import track
from faithchain.demonstrations.examples import read_examples
from faithchain.evaluation.datasets.sources import read_json
from faithchain.evaluation.grader import Grader
from faithchain.models import open_judge

HERE = Path(__file__).parent


def main(grader: str = "local") -> None:
    paths = (HERE.parent / "other_writing").glob("*.jsonl")
    items = {item.question: item for path in paths for item in read_examples(path)}
    grade, agrees = Grader(open_judge(grader)).grade, defaultdict(list)
    for row in track(read_json(HERE / "replies.jsonl"), "Grading"):
        found = grade(items[row["question"]], row["reply"], [])
        verdict = "right" if found.gives_answer else "declined" if found.declines else "wrong"
        for group in ("all", row["model"], row["label"]):
            agrees[group].append(verdict == row["label"])
        if verdict != row["label"]:
            print(f"Graded {verdict}: {row}")
    for group, each in agrees.items():
        print(f"{group}: {share(each)}")


typer.run(main)
