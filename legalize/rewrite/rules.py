"""What a rule and a pass are."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from legalize._errors import LegalizeError
from legalize._schemas import all_ops, signature
from legalize._spelling import nearest
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline
from legalize.ir.faults import OPERATOR, Faults, Feature
from legalize.ir.graph import Model, Node, Value
from legalize.targets.limit import describe

Rewrite = Callable[[Builder, Node], Value | Sequence[Value | None]]
ModelRewrite = Callable[[Model], None]

Fixes = Feature | Iterable[Feature]

ANY = Feature("any")
EXTRA_RULES = "extra-rules"
"""The name of the pass of the user's own rules."""


class Drastic(str):
    """A condition that ordinary models break. A plan with one only beats plans that are far larger."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Turns one offending node into a replacement, or raises Decline. Calling it calls the function."""

    name: str
    description: str
    rewrite: Rewrite
    ops: frozenset[str]
    """Empty for every op."""
    fixes: frozenset[Feature]
    fallback: bool
    condition: str
    error_bound: float
    pass_name: str
    reentrant: bool = True
    handicap: int = 0

    def __call__(self, b: Builder, node: Node) -> Value | Sequence[Value | None]:
        if node.misfit and self.pass_name != EXTRA_RULES:
            raise Decline(f"this form of {node.op} is not supported: {node.misfit}")
        return self.rewrite(b, node)

    @property
    def accuracy(self) -> str:
        approximate = f"approximate (absolute error up to {self.error_bound:g})" if self.error_bound else ""
        conditional = f"conditional ({self.condition})" if self.condition else ""
        return ", ".join(filter(None, (approximate, conditional))) or "exact"

    def is_first_choice(self, faults: Faults) -> bool:
        """Whether the rule is meant for one of these faults."""
        return not self.fallback and (ANY in self.fixes or faults.any_of(*self.fixes or [OPERATOR]))

    def is_last_resort(self, faults: Faults) -> bool:
        """A rule that names no feature does away with the op, and so with whatever else is wrong with it."""
        applies = not self.fixes or ANY in self.fixes or faults.any_of(*self.fixes)
        return applies and not self.is_first_choice(faults)


@dataclass(frozen=True, eq=False)
class ModelRule:
    """Mends a model-level limit by editing the model in place."""

    name: str
    description: str
    rewrite: ModelRewrite
    fixes: frozenset[Feature]
    pass_name: str
    accuracy = "exact"


@dataclass(eq=False)
class Pass:
    """A named group of rules. Of two that do equally well, the one written first wins."""

    name: str
    description: str
    rules: list[Rule] = field(default_factory=list)
    model_rules: list[ModelRule] = field(default_factory=list)
    phase: int = 0
    """When its rules get their turn. The order of the passes within one phase has no effect."""

    @property
    def names(self) -> list[str]:
        """Its own name and its rules'."""
        return [self.name, *(each.name for each in self.rules), *(each.name for each in self.model_rules)]

    def without(self, names: Container[str]) -> Pass:
        rules = [each for each in self.rules if each.name not in names]
        return replace(
            self, rules=rules, model_rules=[each for each in self.model_rules if each.name not in names]
        )

    def rule(
        self,
        *ops: str,
        fixes: Fixes = (),
        fallback: bool = False,
        condition: str = "",
        error_bound: float = 0.0,
        reentrant: bool = True,
        handicap: int = 0,
    ) -> Callable[[Rewrite], Rule]:
        """Add a rule for these ops, or for all. It is named after the function and described by its docstring.

        `fixes` lists the features that it changes, or is ANY. Without it, the rule is a decomposition: the first
        choice where the op is missing, and a last resort for any other fault. `fallback` makes a rule a last
        resort always. A rule that is not exact states its `condition` or its absolute `error_bound`. One that
        is not `reentrant` is not tried within its own replacement, for cycles that change shapes on every turn.
        A `handicap` counts as so many more nodes when plans are compared.
        """

        def add(rewrite: Rewrite) -> Rule:
            name, description = describe(rewrite)
            made = Rule(
                name,
                description,
                rewrite,
                frozenset(ops),
                _features(fixes),
                fallback,
                condition,
                error_bound,
                self.name,
                reentrant,
                handicap,
            )
            self.rules.append(made)
            return made

        return add

    def model_rule(self, fixes: Fixes) -> Callable[[ModelRewrite], ModelRewrite]:
        def add(rewrite: ModelRewrite) -> ModelRewrite:
            self.model_rules.append(ModelRule(*describe(rewrite), rewrite, _features(fixes), self.name))
            return rewrite

        return add


def rule(*ops: str, condition: str = "", error_bound: float = 0.0) -> Callable[[Rewrite], Rule]:
    """Make a rule of your own, for `legalize(..., extra_rules=[...])`.

    The function gets a Builder and a node of one of these ops that the target objects to. It returns the
    value that replaces each output, or raises Decline. If it is not exact, state its `condition` or its
    absolute `error_bound`.
    """
    if not ops or not all(isinstance(op, str) for op in ops):
        raise TypeError('name the ops that the rule is for, as in @legalize.rule("Mish")')
    for op in ops:
        if "::" not in op and op not in all_ops() and signature(op, 1) is None:
            raise LegalizeError(
                f"'{op}' is neither an ONNX operator nor domain::name. {nearest(op, all_ops())}"
            )
    return Pass(EXTRA_RULES, "").rule(*ops, fixes=ANY, condition=condition, error_bound=error_bound)


def _features(fixes: Fixes) -> frozenset[Feature]:
    return frozenset([fixes] if isinstance(fixes, Feature) else fixes)
