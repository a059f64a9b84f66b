"""Trying one op: a form that works, each ladder from there, then pairs of rungs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Any

from legalize.probing.bench import HALF_PRECISION, HANGS, Bench
from legalize.probing.forms import EVERY_OP, FAMILIES, Form, Ladders, base_of, fits, form_of, ladders_of
from legalize.probing.probes import Header
from legalize.probing.sketch import PLAIN, TRUTHS, Rungs

Rung = tuple[str, Any]
"""A ladder's name, and a value on it."""

_GENTLER: Sequence[Rung] = (
    ("values", PLAIN.name),
    ("sizes", "batch of 1"),
    ("rank", 2),
    ("values", TRUTHS.name),
)
_BEYOND_HALVES = ("values in the tens and hundreds", "small values", "mask values")
_OTHER_BASES = 9
_MOST_HANGS = 3
"""Then the op is left out, since to tell its forms apart would take a wait for each."""
_HOPELESS = 8
"""A dtype or a kind of size is given up once so many ops have failed on it, and none has passed."""
_GIVEN_UP = "not tried, as it failed with every other op"
_ROUNDS, _ROWS = 4, 10
_MOST_SHRUNK = 8


@dataclass(frozen=True, eq=False)
class Trial:
    form: Form
    changes: Rungs
    """How it differs from the op's base."""
    failure: str

    @property
    def label(self) -> str:
        said = (
            f"no {name}" if value is None else str(value) if name == "values" else f"{name} {value}"
            for name, value in self.changes.items()
        )
        return " and ".join(said) or "the plain form"


@dataclass
class Evidence:
    """The first pass is the base."""

    op: str
    passes: list[Trial] = field(default_factory=list)
    failures: list[Trial] = field(default_factory=list)
    usual: Trial | None = None
    """The usual base, where that failed and another works."""

    @property
    def hangs(self) -> list[Trial]:
        return [trial for trial in self.failures if trial.failure == HANGS]


class Climber:
    """It learns from op to op which rungs tend to fail, and which turn a failure into a pass."""

    def __init__(self, bench: Bench, header: Header, dtypes: Sequence[str] = ()) -> None:
        """With `dtypes`, no others are tried."""
        self._bench, self._header, self._dtypes = bench, header, dtypes
        self._passed, self._failed, self._rescued = Counter[Rung](), Counter[Rung](), Counter[Rung]()

    def climb(self, op: str, with_pairs: bool = True) -> Evidence:
        ladders, evidence = self._ladders(op), Evidence(op)
        if (base := self._find_base(evidence, ladders)) is not None:
            self._try(evidence, base, self._single_changes(op, base, ladders))
            if with_pairs and FAMILIES[op].own_ladders.keys() - EVERY_OP.keys():
                self._try_pairs(evidence, base)
        return Evidence(op, failures=evidence.hangs) if len(evidence.hangs) >= _MOST_HANGS else evidence

    def _ladders(self, op: str) -> Ladders:
        ladders = dict(ladders_of(op, self._header.opset))
        if self._bench.tolerance is HALF_PRECISION:
            ladders["values"] = [each for each in ladders["values"] if each not in _BEYOND_HALVES]
        for name in {"dtype", "to"} & ladders.keys() if self._dtypes else ():
            ladders[name] = [each for each in ladders[name] if each in self._dtypes] or ladders[name]
        return ladders

    def _find_base(self, evidence: Evidence, ladders: Ladders) -> Rungs | None:
        usual, seen = base_of(ladders), set[str]()
        own = [(name, rungs[1]) for name, rungs in ladders.items() if name not in EVERY_OP and len(rungs) > 1]
        weights = [("fed", name) for name in ladders["fed"][2:3]] + [
            ("stored", n) for n in ladders["stored"][2:3]
        ]
        offered = [(name, value) for name, value in (*weights, *_GENTLER, *own) if value in ladders[name]]
        offered.sort(key=lambda rung: -self._rescued[rung])
        failures: list[Trial] = []
        for changes in [{}, *({name: value} for name, value in offered)]:
            form = form_of(evidence.op, self._header, usual | changes)
            if form is None or form.probe.digest in seen or len(seen) > _OTHER_BASES:
                continue
            seen.add(form.probe.digest)
            if not (failure := self._bench.failure(form.probe)):
                self._rescued.update(changes.items())
                evidence.passes.append(Trial(form, {}, ""))
                evidence.usual = next(iter(failures), None)
                return form.rungs
            failures.append(Trial(form, changes, failure))
        evidence.failures += failures
        return None

    def _single_changes(self, op: str, base: Rungs, ladders: Ladders) -> Iterator[Form]:
        """A rung that does not go with the base, such as rank 1 with axis 1, takes another along."""
        rungs = [(name, value) for name, values in ladders.items() for value in values if value != base[name]]
        helpers = [{n: value} for n, value in rungs if n in FAMILIES[op].own_ladders and n != "dtype"]
        for name, value in rungs:
            along = helpers if name == "rank" or name not in (*EVERY_OP, "fed", "stored") else ()
            changes = [{name: value}, *(other | {name: value} for other in along)]
            forms = (form_of(op, self._header, {**base, **each}) for each in changes)
            yield from islice(filter(None, forms), 1)

    def _try(self, evidence: Evidence, base: Rungs, forms: Iterable[Form]) -> list[Trial]:
        """A form that is the same model as an earlier one is left out."""
        seen = {trial.form.probe.digest for trial in (*evidence.passes, *evidence.failures)}
        changed = {}
        for form in forms:
            if form.probe.digest not in seen:
                seen.add(form.probe.digest)
                changed[form] = {name: value for name, value in form.rungs.items() if value != base[name]}
        hopeful = [
            form for form, changes in changed.items() if not any(map(self._is_hopeless, changes.items()))
        ]
        suspects = {form.probe for form in hopeful if any(map(self._is_suspect, changed[form].items()))}
        failures = dict(
            zip(hopeful, self._bench.failures([form.probe for form in hopeful], suspects), strict=True)
        )
        trials = [Trial(form, changed[form], failures.get(form, _GIVEN_UP)) for form in changed]
        for trial in trials:
            (evidence.failures if trial.failure else evidence.passes).append(trial)
            if len(trial.changes) == 1:
                (self._failed if trial.failure else self._passed).update(trial.changes.items())
        return trials

    def _is_hopeless(self, rung: Rung) -> bool:
        is_general = rung[0] in ("dtype", "symbolic") and rung[1] != "bool"
        return is_general and self._failed[rung] >= _HOPELESS and not self._passed[rung]

    def _is_suspect(self, rung: Rung) -> bool:
        return 4 * self._failed[rung] > self._passed[rung]

    def _try_pairs(self, evidence: Evidence, base: Rungs) -> None:
        """Each form takes many rungs that have passed alone. One that fails is shrunk to those that matter."""
        own = FAMILIES[evidence.op].own_ladders
        rungs = [
            rung
            for trial in evidence.passes
            for rung in trial.changes.items()
            if len(trial.changes) == 1
            and rung[0] != "values"
            and (
                rung[0] in (*own, "rank", "sizes", "fed", "stored", "symbolic") or rung == ("dtype", "int64")
            )
        ]
        height = {rung: [name for name, _ in rungs[:at]].count(rung[0]) for at, rung in enumerate(rungs)}
        pairs = [(a, b) for a, b in combinations(rungs, 2) if a[0] != b[0]]
        open_pairs = dict.fromkeys(map(frozenset, sorted(pairs, key=lambda p: height[p[0]] + height[p[1]])))
        bad: list[set[Rung]] = []
        for _ in range(_ROUNDS):
            rows = list(islice(self._rows(evidence.op, base, rungs, dict(open_pairs), bad), _ROWS))
            for trial in self._try(evidence, base, rows) if len(evidence.hangs) < _MOST_HANGS else ():
                if len(evidence.hangs) >= _MOST_HANGS:
                    return
                if not trial.failure:
                    for pair in combinations(trial.changes.items(), 2):
                        open_pairs.pop(frozenset(pair), None)
                    continue
                evidence.failures.remove(trial)
                if not any(each <= trial.changes.items() for each in bad):
                    shrunk = self._shrink(evidence, base, trial) if len(bad) < _MOST_SHRUNK else trial
                    evidence.failures.append(shrunk)
                    bad.append(set(shrunk.changes.items()))

    def _rows(
        self,
        op: str,
        base: Rungs,
        rungs: Sequence[Rung],
        open_pairs: dict[frozenset[Rung], None],
        bad: list[set[Rung]],
    ) -> Iterator[Form]:
        """Greedily, forms that cover the open pairs."""
        while open_pairs:
            seed = next(iter(open_pairs))
            row = dict(rung for rung in rungs if rung in seed)
            is_fit = not any(each <= seed for each in bad) and fits(op, self._header, {**base, **row})
            for name in dict.fromkeys(name for name, _ in rungs if is_fit and name not in row):
                gains = {
                    rung: sum(frozenset((rung, other)) in open_pairs for other in row.items())
                    for rung in rungs
                    if rung[0] == name and not any(each <= {rung, *row.items()} for each in bad)
                }
                if any(gains.values()):
                    wider = row | dict([max(gains, key=gains.__getitem__)])
                    row = wider if fits(op, self._header, {**base, **wider}) else row
            for pair in combinations(row.items(), 2):
                open_pairs.pop(frozenset(pair), None)
            if is_fit and (form := form_of(op, self._header, {**base, **row})):
                yield form

    def _shrink(self, evidence: Evidence, base: Rungs, trial: Trial) -> Trial:
        for name in reversed(list(trial.changes)):
            changes = {other: value for other, value in trial.changes.items() if other != name}
            if len(changes) > 1 and (form := form_of(evidence.op, self._header, {**base, **changes})):
                smaller = Trial(form, changes, self._bench.failure(form.probe))
                if smaller.failure:
                    trial = smaller
                else:
                    evidence.passes.append(smaller)
        return self._lone_cause(evidence, trial) or trial

    def _lone_cause(self, evidence: Evidence, pair: Trial) -> Trial | None:
        """One of the rungs, if it fails by itself after all. No form that takes it counts as passed then."""
        for single in evidence.passes:
            is_part = len(single.changes) == 1 and single.changes.items() <= pair.changes.items()
            if (
                is_part
                and len(pair.changes) == 2
                and (failure := self._bench.failure_alone(single.form.probe))
            ):
                evidence.passes = [
                    t for t in evidence.passes if not single.changes.items() <= t.changes.items()
                ]
                return replace(single, failure=failure)
        return None
