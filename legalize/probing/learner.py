"""The steps of `legalize probe`, in order."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from legalize._progress import announce
from legalize._schemas import DTYPES_BY_NAME
from legalize.analysis.features import data_operands
from legalize.ir.faults import DTYPE
from legalize.probing import mending, quirks
from legalize.probing.bench import Bench
from legalize.probing.climbing import Climber, Evidence, Trial
from legalize.probing.draft import Draft
from legalize.probing.entries import entry_table, is_symbolic, reasons
from legalize.probing.families import FAMILIES
from legalize.probing.forms import EVERY_OP, base_of, form_of, ladders_of, possible_dtypes, schema_of
from legalize.probing.probes import Probe
from legalize.probing.survey import Survey, oldest_version
from legalize.targets.limit import Limit

_FIRST = (
    *("Reshape", "Cast", "Concat", "Add", "Mul", "Transpose", "Slice", "Gather", "MatMul", "Conv", "Relu"),
    *("Sub", "Div", "Exp", "Sqrt", "Sigmoid", "Softmax", "ReduceSum", "ReduceMean", "ReduceMax", "MaxPool"),
    *("Pad", "AveragePool", "Gemm", "Where", "Less", "Greater", "Equal", "Max", "Identity", "Expand"),
)
"""The ops that others are rewritten into, which must not go untried if the runs are used up."""
_RUNS_PER_OP = 25
_RUNS_AFTER_OPS = 900
_REWRITES_PER_OP = 4
_LABELS_SHOWN = 4
_CAVEATS = {"rank 0": "scalar-output", "rank 1": "vector-output"}


class Learner:
    def __init__(self, bench: Bench, ops: Collection[str], dtypes: Sequence[str] = ()) -> None:
        """The ops are those that the opset is chosen for."""
        announce("finding the opsets")
        self._bench, self._whole = bench, Draft()
        self._whole.set("default_attributes", False)
        self.header = Survey(bench, self._whole).header(ops)
        self._climber = Climber(bench, self.header, dtypes)
        self.evidence: dict[str, Evidence] = {}
        self._versions: dict[str, tuple[int, str]] = {}
        self.unmended: list[Probe] = []

    def climb(self, ops: Collection[str], older_versions: bool = True) -> None:
        ordered = [
            op for op in dict.fromkeys([*_FIRST, *FAMILIES]) if op in ops and schema_of(op, self.header.opset)
        ]
        for done, op in enumerate(ordered):
            announce(f"probing {op}, {done + 1} of {len(ordered)} ops, {self._bench.runs} runs")
            if (spare := self._bench.spare_runs - _RUNS_AFTER_OPS) > 0:
                self.evidence[op] = self._climber.climb(op, spare > _RUNS_PER_OP * (len(ordered) - done))
        for op in (op for op in ordered if op in self.evidence and self.evidence[op].passes):
            announce(f"probing older versions of {op}, {self._bench.runs} runs")
            if not older_versions or self._bench.spare_runs < _RUNS_AFTER_OPS:
                self._whole.set("min_opset", self.header.opset)
            elif found := oldest_version(
                self._bench, self.header, self.evidence[op], self._whole.keys["min_opset"]
            ):
                self._versions[op] = found

    def bases(self) -> dict[str, Probe]:
        """For each op that has probes, the form that works, or else the usual one."""
        opset = self.header.opset
        usual = (
            form_of(op, self.header, base_of(ladders_of(op, opset)))
            for op in FAMILIES
            if schema_of(op, opset)
        )
        working = (each.passes[0].form for each in self.evidence.values() if each.passes)
        return {form.node.op: form.probe for form in (*usual, *working) if form}

    def ruled_out(self) -> list[Probe]:
        """A few failing forms of each op, the simplest first. Their rewrites may run into the same fault."""
        by_op = (
            sorted(each.failures, key=_rarity)[: _REWRITES_PER_OP if each.passes else 1]
            for each in self.evidence.values()
        )
        return [trial.form.probe for trials in by_op for trial in trials]

    def _entries(self) -> Draft:
        """What the ladders alone say."""
        draft = self._whole.copy()
        self._add_keys(draft)
        for op, evidence in self.evidence.items():
            if evidence.passes:
                self._add_entry(draft, evidence)
            elif evidence.failures:
                forms = "several forms" if evidence.hangs else "every form"
                draft.remark(op, f"in {forms}: {evidence.failures[0].failure}")
        return draft

    def draft(self, limits: Sequence[Limit], others: Sequence[Probe] = ()) -> Draft:
        """The entries, tightened by the limits' probes and by the failing forms that they still allow.

        Any limit may explain a failure of the other probes.
        """
        draft = self._entries()
        announce("probing known quirks")
        suspects = [(probe, [limit]) for limit in limits if (probe := quirks.probe_of(limit))]
        suspects = [*((probe, quirks.candidates()) for probe in others), *suspects]
        with mending.offering_computed_zero(self._bench, draft):
            self.unmended = mending.try_quirks(self._bench, draft, suspects)
        working = [each for each in self.evidence.values() if each.passes]
        for evidence in reversed(working):
            mending.drop_if_unreliable(self._bench, draft, evidence)
        left = [(each, trial) for each in working for trial in mending.forbid_failures(draft, each)]
        for evidence, trial in reversed(left):
            announce(f"looking for a way around {evidence.op} with {trial.label}")
            mending.give_up_more(self._bench, draft, evidence, trial)
        self._add_caveats(draft)
        return draft

    def _add_keys(self, draft: Draft) -> None:
        passes = [trial for each in self.evidence.values() for trial in each.passes]
        failures = [trial for each in self.evidence.values() if each.passes for trial in each.failures]
        data = {
            value.dtype for trial in passes for value in trial.form.node.operands if not value.is_constant
        }
        draft.set("dtypes", [name for name, dtype in DTYPES_BY_NAME.items() if dtype in data])
        if others := [
            t
            for t in failures
            if not data.issuperset(v.dtype for v in t.form.node.operands if not v.is_constant)
        ]:
            draft.remark("dtypes", _said(others))
        highest = max(map(_highest_rank, passes), default=0)
        if (
            passes
            and highest < max(EVERY_OP["rank"])
            and (higher := [each for each in failures if _highest_rank(each) > highest])
        ):
            draft.set("max_rank", highest, _said(higher))
        if empty := [
            each for each in failures if any(value.is_empty for value in data_operands(each.form.node))
        ]:
            draft.add_limit("empty-computation", (), f"{empty[0].form.node.op} with {_said(empty[:1])}")
        symbolic = [each for each in failures if is_symbolic(each.form.node)]
        if symbolic and not any(is_symbolic(each.form.node) for each in passes):
            draft.set("static_shapes", True, _said(symbolic))

    def _add_entry(self, draft: Draft, evidence: Evidence) -> None:
        op, table = evidence.op, entry_table(evidence)
        explained = dict(reasons(op, table, evidence.failures))
        ruled_out = {trial for trials in explained.values() for trial in trials}
        possible = possible_dtypes(evidence.passes[0].form.node.signature)
        if possible & {*draft.keys["dtypes"]} <= {*table["dtypes"]}:  # the file's own list says it
            del table["dtypes"]
            explained.pop(DTYPE.kind, None)
        if op in self._versions and draft.keys["min_opset"] < draft.keys["opset"]:
            table["versions"] = {"min": self._versions[op][0]}
            draft.remark(op, self._versions[op][1])
        draft.ops[op] = table
        for trials in explained.values():
            draft.remark(op, _said(trials))
        left = {trial.form.node: trial for trial in evidence.failures if trial not in ruled_out}
        for name, node in quirks.explaining(op, [each.form.node for each in evidence.passes], left).items():
            draft.add_limit(name, [op], _said([left[node]]))

    def _add_caveats(self, draft: Draft) -> None:
        conversions = self._bench.conversions
        caveats = [caveat for rank, caveat in _CAVEATS.items() if rank in conversions][-1:]
        if conversions.get("int64") == "float32":
            caveats += ["fed-as-float32", "returned-as-float32"]
        if conversions.get("int64") == "int32":
            caveats.append("held-in-32-bits")
        caveats += mending.failing(self._bench, draft, quirks.ON_SOME_INPUTS)
        if conversions:
            told = ", ".join(
                f"{declared} as {returned}" for declared, returned in sorted(conversions.items())
            )
            draft.remark("dtypes", f"Outputs may come back in another type: {told}")
        if caveats:
            draft.set("caveats", caveats)


def _rarity(trial: Trial) -> tuple[bool, int]:
    return trial.form.rungs["dtype"] not in ("float32", "int64", "bool"), len(trial.changes)


def _highest_rank(trial: Trial) -> int:
    return max(len(value.known_shape or ()) for value in trial.form.node.operands)


def _said(trials: Sequence[Trial]) -> str:
    labels = list(dict.fromkeys(trial.label for trial in trials))
    more = ", and others" * (len(labels) > _LABELS_SHOWN)
    return f"{', '.join(labels[:_LABELS_SHOWN])}{more}: {trials[0].failure}"
