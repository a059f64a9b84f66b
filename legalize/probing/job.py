"""`legalize probe`, from its arguments to the file."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from legalize._errors import LegalizeError
from legalize._progress import announce
from legalize._schemas import all_ops
from legalize._spelling import nearest
from legalize.backends.choosing import Choice, Interpreter, choose_backends
from legalize.backends.trials import Backend, started
from legalize.io import saving
from legalize.io.document import Document
from legalize.io.reading import ModelSource, read
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.probing import quirks
from legalize.probing.bench import Bench
from legalize.probing.draft import Draft
from legalize.probing.families import FAMILIES
from legalize.probing.journal import Journal
from legalize.probing.learner import Learner
from legalize.probing.neighbours import formulas, neighbours
from legalize.probing.oddities import oddities
from legalize.probing.planning import planned
from legalize.probing.probes import sampled
from legalize.probing.tightening import REFUSED, RIGHT, WRONG, Tightener, networks

_TIGHTENING_NETWORKS, _FRESH_NETWORKS = 40, 30
_FEW_NETWORKS = 8
"""With `--ops`, which leaves most of them refused."""
_RUNS_PER_TEST = 6
_IN_MOST_REWRITES = ("Reshape", "Slice")


@dataclass(frozen=True)
class LearnedTarget:
    """What `probe` found. As a string, it is the line that the command ends with."""

    text: str
    """The target file."""
    probes: int
    runs: int
    """Of the backend. Probes share runs."""
    right: int
    """Of the networks that the file was tested on, and not tightened by. With `for_model`, of that model."""
    refused: int
    wrong: int
    summary: str

    def __str__(self) -> str:
        return self.summary


def learn(
    driver: str | os.PathLike[str],
    backend_python: Interpreter | None,
    output: str | os.PathLike[str] | None,
    ops: Iterable[str],
    for_model: ModelSource | None,
) -> LearnedTarget:
    """The journal lies beside the output until that is written."""
    ops, path = _checked_ops(ops), None if output is None else _checked_output(output)
    (choice,) = choose_backends(None, backend_python, driver)
    document = None if for_model is None else read(for_model)
    model = document and load(document)
    journal = path and path.with_name(f"{path.name}.journal")
    with started([choice], dirty_memory=True) as (backend,), _discarded_on_error(journal):
        bench = Bench(backend, Journal(journal, _identity(choice, backend)))
        if document and model:
            draft, verdicts, tested = _learn_for_model(bench, document, model, ops)
        else:
            draft, verdicts, tested = _learn_ops(bench, ops)
    ending = ", ".join(f"{verdicts[each]} {each}" for each in (REFUSED, WRONG))
    test = (
        f"{verdicts[RIGHT]} of {verdicts.total()} {tested} right ({ending})"
        if verdicts
        else f"no {tested} to test"
    )
    text = draft.text(
        [
            f"Learned by `legalize probe` from {choice.name or Path(choice.driver).name}: {test}.",
            "Whatever is not listed failed or was not tried, and is illegal. A comment says what failed.",
        ]
    )
    if path and journal:
        saving.write_file(path, [text.encode()])
        journal.unlink(missing_ok=True)
    summary = f"{len(bench.asked)} probes in {bench.runs} runs, {len(draft.ops)} ops learned, {test}."
    return LearnedTarget(
        text, len(bench.asked), bench.runs, verdicts[RIGHT], verdicts[REFUSED], verdicts[WRONG], summary
    )


def _learn_ops(bench: Bench, ops: Sequence[str]) -> tuple[Draft, Counter[str], str]:
    learner = Learner(bench, ops or FAMILIES)
    learner.climb(ops or FAMILIES)
    draft = learner.draft(quirks.candidates(), oddities())
    tightening, fresh = (_FEW_NETWORKS,) * 2 if ops else (_TIGHTENING_NETWORKS, _FRESH_NETWORKS)
    tightener = Tightener(bench, draft, learner.bases(), fresh * _RUNS_PER_TEST)
    announce("probing the rewrites")
    tightener.tighten_by_small(learner.ruled_out(), "explaining rewrite")
    announce("probing common neighbours")
    tightener.tighten_by_small(formulas(learner.header.opset), "explaining formula")
    tightener.tighten_by_small(neighbours(learner.header.opset, draft.ops), "explaining neighbours")
    tightener.tighten(networks("tightening", tightening), "tightening by network")
    tightener.tighten(learner.unmended, "explaining quirk")
    announce("testing on fresh networks")
    return draft, Counter(map(tightener.verdict, networks("testing", fresh))), "fresh networks"


def _learn_for_model(
    bench: Bench, document: Document, model: Model, ops: Sequence[str]
) -> tuple[Draft, Counter[str], str]:
    """An op counts as legal until a plan uses it. Then it is probed, and the model is planned again."""
    dtypes = {
        "float32",
        "int64",
        "bool",
        *(v.dtype.name for n in model.graph.walk() for v in n.operands if v.known_dtype),
    }
    wanted = {*ops, *_ops_in(model)} & FAMILIES.keys()
    learner, latest = Learner(bench, {*wanted, *_IN_MOST_REWRITES}, sorted(dtypes)), model
    tried: set[str] = set()
    while True:
        learner.climb(wanted, older_versions=False)
        tried |= wanted
        draft = learner.draft([each for each in quirks.candidates() if quirks.hits(each, latest)])
        earlier, latest = latest, _plan(document, draft, FAMILIES.keys() - tried) or latest
        wanted = _ops_in(latest) & FAMILIES.keys() - tried
        if not wanted and all(
            quirks.hits(each, earlier) for each in quirks.candidates() if quirks.hits(each, latest)
        ):
            break
    probes = [probe] if document.fits_one_file and (probe := sampled(document.to_proto())) else []
    tightener = Tightener(bench, draft, learner.bases(), _RUNS_PER_TEST)
    tightener.tighten(probes, "tightening by model")
    return draft, Counter(map(tightener.verdict, probes)), "given model"


def _plan(document: Document, draft: Draft, untried: Collection[str]) -> Model | None:
    hopeful = draft.target(
        ops=draft.ops | {op: {"attributes": ["*"]} for op in sorted(untried)}, dtypes=["*"]
    )
    plan = planned(document, hopeful)
    return load(plan.document) if plan else None


def _ops_in(model: Model) -> set[str]:
    return {node.qualified_op for node in model.graph.walk()}


def _checked_ops(ops: Iterable[str]) -> list[str]:
    names = list(ops) if isinstance(ops, Iterable) and not isinstance(ops, str) else [ops]
    for op in names:
        if op not in all_ops():
            raise LegalizeError(f"{op!r} is not an ONNX operator. {nearest(str(op), FAMILIES)}")
        if op not in FAMILIES:
            raise LegalizeError(f"there are no probes for {op}. Leave it out, or add it to the file by hand")
    return names


def _checked_output(output: str | os.PathLike[str]) -> Path:
    if not isinstance(output, str | os.PathLike) or not os.fspath(output).lower().endswith(".toml"):
        raise LegalizeError(f"cannot write {output}: the name of a target file ends in .toml")
    saving.check_writable(Path(output))
    return Path(output)


@contextmanager
def _discarded_on_error(journal: Path | None) -> Iterator[None]:
    """A driver that never worked may do so next time, as once a board is plugged in."""
    try:
        yield
    except LegalizeError:
        if journal:
            journal.unlink(missing_ok=True)
        raise


def _identity(choice: Choice, backend: Backend) -> str:
    """Answers only carry over to a run of the same driver in the same interpreter."""
    session = backend.session
    parts = session.driver_file.read_bytes(), os.fsencode(choice.python), session.version.encode()
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
