"""The main job. Data goes one way: load, rewrite pass by pass, write, check legality, verify."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from legalize._errors import InvalidModelError, UnsupportedError, VerificationError, Violation
from legalize._growth import Footprint, growth_caveats
from legalize._interface import interface_of
from legalize._progress import announce
from legalize._report import (
    Report,
    accuracy_caveats,
    input_caveats,
    noise_caveats,
    report_pass,
    tolerance_caveats,
    verification_caveats,
)
from legalize.cutting.original import Original
from legalize.io.document import Document
from legalize.ir.declarations import InputShapes
from legalize.ir.graph import Model
from legalize.ir.loading import load, repair_what_only_the_checker_sees
from legalize.ir.programs import freeze
from legalize.rewrite.attempt import Stuck, Written, attempt
from legalize.rewrite.blocked import Blocked
from legalize.rewrite.halves import widen_halves
from legalize.rewrite.manager import PassManager
from legalize.rewrite.rules import Pass
from legalize.targets.disputes import disputed_caveats
from legalize.targets.legality import foreign_caveats, is_legal, model_faults
from legalize.targets.target import Target
from legalize.verification.blame import UnmetCondition
from legalize.verification.comparison import Comparison, Tolerance, Verdict, worst
from legalize.verification.given_inputs import Inputs
from legalize.verification.verifier import Findings, Verifier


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
    strict: bool = False
    caveats: Sequence[str] = ()
    """Those about the arguments."""
    original: Original | None = None
    """The user's model, if the document was cut from it."""
    is_trial: bool = False
    """Whether all that matters is that it is not refused. Only an unmet condition makes verification refuse."""

    @property
    def rest(self) -> Document | None:
        """What follows the document, if that is the front part of a split model."""
        parts = self.original.tailored.parts if self.original else None
        return parts.rest if parts else None

    def run(self) -> tuple[Document, Report, Verifier]:
        try:
            return self._run()
        except UnmetCondition as error:
            # The model holds values that the rule makes no promise for, so it must do without the rule.
            return replace(self, passes=[each.without({error.rule}) for each in self.passes]).run()
        except VerificationError:
            self._rule_out_a_broken_input()
            raise

    def _run(self) -> tuple[Document, Report, Verifier]:
        announce("inferring shapes")
        model = load(self.document, self.input_shapes)
        source = self.original.tailored.original if self.original else self.document
        before = Footprint.of(self.original.model if self.original else model, source)
        disputes = list(disputed_caveats(model))
        widening = widen_halves(model, self.target)
        verifier = Verifier(model, self.tolerance, self.seed, self.inputs)

        def after_change(pass_names: str) -> None:
            announce(f"rewriting: {pass_names}")
            if self.verify == "full":
                self._verify(verifier, manager, model, pass_names)

        manager = PassManager(model, self.target, self.passes, after_change, exhaustive=False)
        changed = bool(self.input_shapes or self.original or model.repairs or widening)
        changed = changed or not is_legal(model, self.target)
        changed = changed or repair_what_only_the_checker_sees(model, self.document)
        result = self._rewrite(manager) if changed else Written(self.document, model)
        findings = Findings()
        is_certain = self.is_trial and not any(
            each.is_conditional for root in manager.steps for each in root.walk()
        )
        if self.verify != "off" and changed and not is_certain:
            announce("verifying")
            findings = verifier.with_own_noise(self._verify(verifier, manager, result.model, ""), widening)
            findings.whole = self._verify_cuts(verifier, result.model, findings.whole)
        unverified = verification_caveats(findings) if changed else []
        if self.strict and unverified:
            violations = [Violation(code="unverified", reason=each) for each in unverified]
            raise UnsupportedError("the result is not fully verified, as --strict demands", violations)
        after = Footprint.of(result.model, result.document)
        caveats = [
            *self.caveats,
            *input_caveats(model, manager.steps),
            *disputes,
            *foreign_caveats(result.model, self.target),
            *accuracy_caveats(manager.steps, findings),
            *noise_caveats(widening, findings),
            *tolerance_caveats(self.target.tolerance),
            *(fault.reason for fault in model_faults(result.model, self.target.caveats)),
            *growth_caveats(before, after, manager.steps),
            *unverified,
        ]
        report = Report(
            target=self.target.name,
            changed=changed,
            passes=[
                report_pass(name, log, findings.verdicts, findings.whole) for name, log in manager.log.items()
            ],
            verdict=findings.whole.verdict,
            largest_error=findings.whole.largest_error,
            noise=findings.noise,
            samples=len(verifier.samples),
            caveats=list(dict.fromkeys(caveats)),
            nodes_before=before.nodes,
            nodes_after=after.nodes,
            bytes_before=before.nbytes,
            bytes_after=after.nbytes,
            interface_before=interface_of(source.skeleton),
            interface_after=interface_of(result.document.skeleton),
            interface_of_rest=interface_of(self.rest.skeleton) if self.rest else None,
            _steps=manager.steps,
        )
        return replace(result.document, data_files=source.data_files), report, verifier

    def _rewrite(self, manager: PassManager) -> Written:
        outcome = attempt(manager, checked=True)
        if isinstance(outcome, Stuck):
            raise Blocked(manager, outcome.faults)
        if complaint := outcome.complaint:
            raise VerificationError(f"the result is not a valid model: {complaint}")
        return outcome

    def _verify(self, verifier: Verifier, manager: PassManager, result: Model, pass_name: str) -> Findings:
        findings, program = verifier.check_steps(list(manager.steps), manager.planner), freeze(result.graph)
        whole = verifier.check_on_same_draws(program)
        if whole.verdict is Verdict.MISMATCHED:
            if self.verify != "full":
                replace(self, verify="full")._run()  # raises, naming the pass
            when = f"after pass {pass_name}" if pass_name else "once written"
            message = f"the model differs from the original {when}: {whole.detail}"
            raise VerificationError(message, pass_name=pass_name)
        return replace(findings, whole=whole, doubts=verifier.doubts_about_branches(program))

    def _verify_cuts(self, verifier: Verifier, result: Model, whole: Comparison) -> Comparison:
        if self.original is None or whole.verdict is Verdict.NOT_RUN:
            return whole
        program = freeze(result.graph)
        across = self.original.compare(verifier.samples, program, verifier.comparer(program).tolerance)
        if across.verdict is Verdict.MISMATCHED:
            raise VerificationError(f"the model differs from the original once cut: {across.detail}")
        return worst([whole, across])

    def _rule_out_a_broken_input(self) -> None:
        """A rule that trips over a model which cannot run at all is not to blame."""
        model = load(self.document, self.input_shapes)
        repair_what_only_the_checker_sees(model, self.document)
        verifier = Verifier(model, self.tolerance, self.seed, self.inputs)
        verifier.check_steps([])
        if verifier.failure:
            raise InvalidModelError(f"the model does not run: {verifier.failure}") from None
