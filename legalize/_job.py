"""The main job. Data goes one way: load, rewrite pass by pass, write, check legality, verify."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from legalize._errors import InvalidModelError, UnsupportedError, VerificationError, Violation
from legalize._progress import announce
from legalize._report import Report, accuracy_caveats, report_pass, verification_caveats
from legalize.graph.declarations import InputShapes
from legalize.graph.document import Document
from legalize.graph.exporting import export_model
from legalize.graph.ir import Model
from legalize.graph.loading import load
from legalize.graph.programs import freeze
from legalize.rewrite.header import choose_header
from legalize.rewrite.manager import PassManager
from legalize.rewrite.refusal import advise, explain, violation
from legalize.rewrite.rules import Pass
from legalize.rewrite.steps import Step
from legalize.targets.legality import Fault, all_faults, header_faults, model_faults
from legalize.targets.target import Target
from legalize.verification.comparison import Comparison, Tolerance, Verdict
from legalize.verification.given_inputs import Inputs
from legalize.verification.regions import UnmetCondition
from legalize.verification.verifier import Verifier

_VERIFICATION_OFF = Comparison(Verdict.NOT_RUN, detail="verification is off")


@dataclass(frozen=True)
class Job:
    document: Document
    target: Target
    passes: Sequence[Pass]
    input_shapes: InputShapes
    inputs: Inputs | None = None
    verify: str = "off"
    tolerance: Tolerance = field(default_factory=Tolerance)
    seed: int = 0

    def run(self) -> tuple[Document, Report, Verifier]:
        try:
            return self._run()
        except UnmetCondition as error:
            # The model holds values that the rule makes no promise for, so it must do without the rule.
            passes = [
                replace(each, rules=[r for r in each.rules if r.name != error.rule]) for each in self.passes
            ]
            return replace(self, passes=passes).run()
        except VerificationError as error:
            model = load(self.document, self.input_shapes)
            if complaint := export_model(model).checker_complaint():
                raise InvalidModelError(f"the model is not valid: {complaint}") from error
            raise

    def violations(self) -> list[Violation]:
        """All that the target objects to, each marked by whether a rewrite exists."""
        model = load(self.document, self.input_shapes)
        repairs = [Violation(code="invalid", reason=each, fixable=True) for each in model.repairs]
        header = list(header_faults(model, self.target))
        model.opset = min(max(model.opset, self.target.min_opset), self.target.opset)
        faults = [
            (fault, violation(fault, fixable=True)) for fault in (*header, *all_faults(model, self.target))
        ]
        if not faults and not repairs and (complaint := self.document.checker_complaint()):
            raise InvalidModelError(f"the model is not valid: {complaint}")
        if not faults:
            return repairs
        choose_header(model, self.target)
        manager = PassManager(model, self.target, self.passes)
        remaining = manager.run()
        stuck = {fault.node.origin: fault.node for fault in remaining if fault.node}
        unmet = {fault.code for fault in remaining if not fault.node}

        def judged(found: Violation, fault: Fault) -> Violation:
            if fault.node in stuck if fault.node else fault.code in unmet:
                return replace(
                    found, fixable=False, advice=advise(model, manager.declines.get(stuck.get(fault.node)))
                )
            return found

        listed = [judged(found, fault) for fault, found in faults]
        if remaining and all(each.fixable for each in listed):
            listed += explain(model, remaining, manager.declines)
        return repairs + listed

    def _run(self) -> tuple[Document, Report, Verifier]:
        announce("inferring shapes")
        model = load(self.document, self.input_shapes)
        verifier = Verifier(model, self.tolerance, self.seed, self.inputs)
        manager = PassManager(
            model, self.target, self.passes, lambda current, changed: after_pass(current, changed)
        )

        def after_pass(current: Pass, changed: bool) -> None:
            announce(f"rewriting: {current.name}")
            if changed and self.verify == "full":
                self._verify(verifier, manager.steps, model, current.name)

        changed = bool(self.input_shapes) or self._needs_changes(model)
        document, result = self._rewrite(model, manager) if changed else (self.document, model)
        if complaint := document.checker_complaint():
            raise VerificationError(f"the result is not a valid model: {complaint}")
        verdicts, whole = dict[Step, Comparison](), _VERIFICATION_OFF
        if self.verify != "off" and changed:
            announce("verifying")
            verdicts, whole = self._verify(verifier, manager.steps, result, "")
        caveats = [
            *(f"repaired: {each}" for each in model.repairs),
            *accuracy_caveats(manager.steps),
            *(fault.reason for fault in model_faults(result, self.target.caveats)),
            *(verification_caveats(verdicts, whole) if changed else ()),
        ]
        report = Report(
            target=self.target.name,
            changed=changed,
            passes=[report_pass(name, log, verdicts, whole) for name, log in manager.log.items()],
            verdict=whole.verdict,
            largest_error=whole.largest_error,
            samples=len(verifier.samples),
            caveats=caveats,
            _steps=manager.steps,
        )
        return replace(document, data_files=self.document.data_files), report, verifier

    def _needs_changes(self, model: Model) -> bool:
        return bool(model.repairs or any(header_faults(model, self.target)) or all_faults(model, self.target))

    def _rewrite(self, model: Model, manager: PassManager) -> tuple[Document, Model]:
        choose_header(model, self.target)
        if faults := manager.run():
            raise self._refusal(explain(model, faults, manager.declines))
        announce("checking the result")
        document = export_model(model)
        # The last scan starts from the written model alone, as a second run or `check` would.
        try:
            result = load(document)
        except InvalidModelError as error:
            raise VerificationError(f"the result is not a valid model: {error}") from error
        if faults := all_faults(result, self.target):
            raise self._refusal(explain(result, faults, {}))
        return document, result

    def _verify(
        self, verifier: Verifier, steps: Sequence[Step], result: Model, pass_name: str
    ) -> tuple[dict[Step, Comparison], Comparison]:
        verdicts = verifier.check_steps(list(steps))
        whole = verifier.check_whole(freeze(result.graph))
        if whole.verdict is Verdict.MISMATCHED:
            if not pass_name and self.verify != "full":
                replace(self, verify="full")._run()  # raises, naming the pass
            when = f"after pass {pass_name}" if pass_name else "once written"
            raise VerificationError(
                f"the model differs from the original {when}: {whole.detail}", pass_name=pass_name
            )
        return verdicts, whole

    def _refusal(self, violations: Sequence[Violation]) -> UnsupportedError:
        summary = f"the model cannot be legalized for {self.target.name}"
        announce("looking for versions that can take it")
        if able := [each.name for each in self.target.versions if self._would_succeed(each)]:
            summary += f". It can be for {', '.join(able)}: name the version, as in --target {able[-1]}"
        return UnsupportedError(summary, violations)

    def _would_succeed(self, target: Target) -> bool:
        model = load(self.document, self.input_shapes)
        choose_header(model, target)
        return not PassManager(model, target, self.passes).run()
