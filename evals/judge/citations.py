"""Print sentences of RAGTruth's answers with what the shipped head cites, for a model to grade.

python -m evals.judge.citations DATA_DIR [--count N]

The weights that pick a citation were not fitted on RAGTruth, which has no citations.
"""

from itertools import islice
from pathlib import Path

import typer

from evals.judge import claims, features
from faithchain.evaluation.task import shuffled
from faithchain.models.local.embedded.heads import SupportHead


def main(data_dir: Path, count: int = 100) -> None:
    head = SupportHead.shipped()
    said = [each for each in claims.labelled(data_dir) if each.dataset == "ragtruth qa"]
    checked = ((each, head.support(features.of_claim(each))) for each in shuffled(said, 0))
    cited = ((claim, found.sources) for claim, found in checked if found.verdict == "supported")
    for number, (claim, sources) in enumerate(islice(cited, count), 1):
        print(f"{number}. {claim.text}", *(each.readable for each in sources), sep="\n    ")


if __name__ == "__main__":
    typer.run(main)
