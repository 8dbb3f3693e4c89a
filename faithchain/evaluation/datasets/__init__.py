"""The named datasets."""

from collections.abc import Callable
from pathlib import Path

from faithchain.evaluation.datasets import abstention, nq, relations
from faithchain.evaluation.task import Split, Task

DATASETS: dict[str, Callable[[Path | None, Split, int], Task]] = {
    "nq": nq.conflict,
    "nq-control": nq.control,
    "re-tacred": relations.re_tacred,
    "re-docred": relations.re_docred,
    "realtime-qa": abstention.realtime_qa,
    "squad2": abstention.squad2,
    "clapnq": abstention.clapnq,
}
