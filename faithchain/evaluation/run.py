"""`evaluate`: compare rows on a named dataset or on a user's own questions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from faithchain import __version__
from faithchain.adapters.chain import AbstainingQAChain
from faithchain.answering.abstention import Mode
from faithchain.core.errors import UsageError, has_local_extra
from faithchain.core.files import digest
from faithchain.evaluation.apps import App, as_method, judges_in, secrets_in
from faithchain.evaluation.datasets import DATASETS
from faithchain.evaluation.engine import Engine, Subject, secrets_of
from faithchain.evaluation.grader import Grader
from faithchain.evaluation.log import CLOSED_BOOK, Finished, LogWriter, Settings
from faithchain.evaluation.methods import FAITHCHAIN, ORDINARY, Methods, as_template, expand
from faithchain.evaluation.own_data import load_own
from faithchain.evaluation.questions import write_questions
from faithchain.evaluation.report import Report, read_report
from faithchain.evaluation.task import Split, shuffled
from faithchain.models import LOCAL_JUDGE, ModelLike, open_judge, open_model

StrPath = str | os.PathLike[str]

DEFAULT_LIMIT = 50
_SCREENED_AT_ONCE = 20
# Enough for the short answers of the named datasets, and a bound on a model that rambles.
ANSWER_TOKENS, _CLOSED_BOOK_TOKENS = 40, 16


def evaluate(
    dataset: StrPath,
    models: ModelLike | Sequence[ModelLike] = None,
    *,
    apps: Mapping[str, App] | None = None,
    judge: ModelLike = None,
    grader: ModelLike = None,
    methods: Sequence[str] = (ORDINARY, FAITHCHAIN),
    limit: int | None = None,
    memorised: int | None = None,
    k: int = 4,
    split: Split = "test",
    seed: int = 0,
    data_dir: StrPath | None = None,
    docs: Sequence[StrPath] = (),
    embeddings: str | None = None,
    prompt: str | None = None,
    calibration: StrPath | None = None,
    concurrency: int = 8,
    log_dir: StrPath = "faithchain-runs",
) -> Report:
    """Compare methods on a named dataset or on your own file, as `faithchain eval` does.

    Args:
        dataset: A name such as "nq", a JSONL or CSV file, or a folder to write questions about.
        models: One model or several, each as `AbstainingQAChain` takes it.
        apps: Your own Runnables or functions, by name, as the rows in place of `methods`.
        grader: Grades the replies to your own questions. By default, the embedded judge.
        judge: The judge of the faithchain row, as `AbstainingQAChain` takes it.
        methods: The rows to compute. The first is what the others are compared with.
        limit: How many items to score: by default 50 of a named dataset, or all of your file.
        memorised: Also score this many items that the model answers closed-book.
        k: How many demonstrations to select.
        docs: Retrieve each question's context from these files and folders.
        prompt: Your app's prompt for both rows, with `{context}` and `{question}` in it.
        concurrency: How many calls a server gets at once.
    """
    several = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    template = None if prompt is None else as_template(prompt)
    file, folders = Path(dataset), [Path(each) for each in docs]
    if named := DATASETS.get(os.fspath(dataset)):
        task = named(Path(data_dir) if data_dir else None, split, seed)
        limit = DEFAULT_LIMIT if limit is None else limit
        if (apps or grader) and task.kind != "abstention":
            raise UsageError(f"{dataset} has the paper's metrics. Leave out the apps and grader.")
        task = replace(task, kind="own") if apps or grader else task
    else:
        if file.is_dir():
            folders = folders if apps else [file, *folders]
            file = _questions_about(file, several[0], Path(log_dir))
        task = load_own(file, folders, embeddings, need_context=not apps)
        if limit is not None:  # a file is often sorted by topic
            task = replace(task, items=shuffled(task.items, seed))
    rows = [as_method(name, app) for name, app in (apps or {}).items()]
    # Every sentence has a relation, if only "no relation", so the writer is always asked for it.
    on_abstain: Mode = "record" if task.kind == "relation" else "refuse"
    chains = [
        AbstainingQAChain(
            each, judge=judge, prompt=template, calibration=calibration, on_abstain=on_abstain
        )
        for each in ([] if apps else several)
    ]
    judges = [chain.pipeline.judge.model for chain in chains]
    grading = None
    if task.kind == "own":
        # Whoever has only hosted models has no embedded judge.
        has_none = grader is None and judges and not has_local_extra()
        grading = Grader(judges[0] if has_none else open_judge(grader or LOCAL_JUDGE))
    settings = Settings(
        dataset=file.name,
        kind=task.kind,
        split=split,
        models=[chain.pipeline.writer.name for chain in chains] or [""],
        methods=[*apps] if apps else expand(methods, task),
        limit=limit,
        memorised=memorised,
        k=k,
        seed=seed,
        faithchain=__version__,
        grader=grading.judge.name if grading else None,
        judges=sorted({each.name for each in judges} | judges_in(apps)),
    )
    if len(set(settings.models)) < len(chains):
        raise UsageError(f"Two of the models have the same name: {settings.models}.")
    identities = [
        each.identity() for c in chains for each in (c.pipeline.writer, c.pipeline.judge.model)
    ]
    recipes = [row.recipe(task.items[0]) for row in rows]
    name = digest(
        settings, identities, recipes, prompt, calibration, folders, None if named else task.items
    )
    path = Path(log_dir) / f"{file.stem}-{name}.jsonl"
    with FileLock(path.with_suffix(".lock")), LogWriter(path, settings) as log:
        engine = Engine(task, log, Finished(path.parent), grading)
        if apps:
            subject = Subject("", secrets=secrets_in(apps), workers=concurrency)
            engine.apply(subject, rows, range(len(task.items))[:limit])
        for chain in chains:
            _score(engine, chain, Methods(chain, task, k, embeddings), settings, concurrency)
    return read_report(path)


def _questions_about(folder: Path, model: ModelLike, log_dir: Path) -> Path:
    path = log_dir / f"{folder.resolve().name}-{digest(folder.resolve())[:6]}-questions.csv"
    if not path.exists():  # the user may have edited it
        write_questions(open_model(model), folder, path)
    return path


def _score(
    engine: Engine, chain: AbstainingQAChain, methods: Methods, settings: Settings, concurrency: int
) -> None:
    model, task = chain.pipeline.writer, engine.task
    secrets = [*secrets_of(model), *secrets_of(chain.pipeline.judge.model)]

    def apply(names: Sequence[str], indexes: Sequence[int], tokens: int | None = None) -> list[int]:
        room = model.window.answer_tokens
        model.window.answer_tokens = tokens if tokens and model.method == "exact" else room
        try:
            workers = 1 if model.concurrency == 1 else concurrency
            subject = Subject(model.name, model.identity(), secrets, workers)
            return engine.apply(subject, [*map(methods.build, names)], indexes)
        finally:
            model.window.answer_tokens = room

    indexes = list(range(len(task.items)))[: settings.limit]
    if task.kind == "own":
        apply(settings.methods, indexes)
        return
    if task.kind != "abstention":  # add further items until enough are memorised
        known, wanted = apply([CLOSED_BOOK], indexes, _CLOSED_BOOK_TOKENS), settings.memorised or 0
        rest = range(len(indexes), len(task.items))
        for start in range(0, len(rest), _SCREENED_AT_ONCE):
            if len(known) >= wanted:
                break
            batch = rest[start : start + _SCREENED_AT_ONCE]
            known += apply([CLOSED_BOOK], batch, _CLOSED_BOOK_TOKENS)
        indexes = sorted({*indexes, *known[:wanted]})
    # The chain drops a cut sentence, so it and its rival write as they do in an app.
    in_full = {FAITHCHAIN, ORDINARY} if FAITHCHAIN in settings.methods else set()
    for name in settings.methods:
        apply([name], indexes, None if name in in_full else ANSWER_TOKENS)
