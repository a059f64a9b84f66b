"""The pass manager: runs the phases in order, again and again, until the model is legal or nothing helps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from legalize._errors import VerificationError
from legalize.analysis.inference import infer_graph
from legalize.ir.decline import Decline, best_diagnostic, require
from legalize.ir.faults import QUIRK, Fault, Faults
from legalize.ir.graph import Graph, Model, Node
from legalize.ir.ordering import dead_nodes
from legalize.rewrite.hopeless import Lookahead
from legalize.rewrite.planner import Planner
from legalize.rewrite.rules import ModelRule, Pass, Rule
from legalize.rewrite.splice import splice
from legalize.rewrite.steps import Step
from legalize.targets.legality import all_faults, model_faults, node_faults
from legalize.targets.target import Target

_MAX_ROUNDS = 64
"""Each level of nested control flow can take a round."""
_MAX_ATTEMPTS = 2
"""Of a model rule at the same faults. If they keep coming back, the target rejects what the rule adds."""


@dataclass
class PassLog:
    steps: list[Step] = field(default_factory=list)
    model_rules: Counter[str] = field(default_factory=Counter)


class _Turn(NamedTuple):
    """A node is rewritten in the first turn that has a rule for it. The rules of all others then compete."""

    rules: set[Rule]
    last_resort: bool


class _Waiting(NamedTuple):
    rules: list[Rule]
    """Those whose turn an illegal node waits for."""
    faults: Faults
    since: int
    """The number of changes to the model when they were found. After another, they may differ."""


class PassManager:
    def __init__(
        self,
        model: Model,
        target: Target,
        passes: Sequence[Pass],
        after_change: Callable[[str], None] = lambda pass_names: None,
        exhaustive: bool = True,
    ) -> None:
        """Unless it is `exhaustive`, it stops at the first node that is certain to need a pin."""
        self.model, self.target, self._after_change = model, target, after_change
        passes = sorted(passes, key=lambda each: (each.phase, each.name))
        self._phases = [list(members) for _, members in groupby(passes, lambda each: each.phase)]
        rules = [rule for each in passes for rule in each.rules]
        self.planner = Planner(target, rules)
        self._lookahead = None if exhaustive else Lookahead(target, rules)
        self._hopeless: list[Fault] = []
        self._last_rule = ("", "")
        self._attempts: Counter[Hashable] = Counter()
        self._changes = 0
        self._shapes_revealed = False
        """Set when control flow or a sequence, which hide shapes from inference, has been replaced."""
        self._legal: set[Node | None] = set()
        """Nodes seen to be legal. The scan that ends a round only relies on it if nothing has changed since."""
        self._judged_at = 0
        """The number of changes when it was last emptied."""
        self._waiting: dict[Node | None, _Waiting] = {}
        """Likewise the illegal ones."""
        self.steps: list[Step] = []
        """In the order in which they were taken."""
        self.log: dict[str, PassLog] = {}
        self.declines: dict[Node | None, Decline] = {}
        """Why a node, or the model, is still illegal."""
        for node in model.graph.walk():
            node.origin = node

    def run(self) -> list[Fault]:
        """Returns the faults that remain."""
        self._drop_dead_code()
        last_resort = False
        for _ in range(_MAX_ROUNDS):
            changes = self._changes
            for passes in self._phases:
                self._run_phase(passes, last_resort)
                if self._hopeless:
                    return self._hopeless
                if last_resort and changes != self._changes:
                    break  # that may have opened the way for better rules
            faults = all_faults(
                self.model, self.target, self._legal if self._judged_at == self._changes else ()
            )
            self._judge_again()
            is_stuck = last_resort and changes == self._changes
            if not faults or (is_stuck and not self.planner.allow_detours()):
                return faults
            last_resort = changes == self._changes and not is_stuck
            self.planner.forget()  # the nodes that are left may differ from the others in what it overlooks
            if not last_resort:
                infer_graph(self.model.graph)
        pass_name, rule = self._last_rule
        message = (
            f"the rules undo each other: {rule} of pass {pass_name} still fires after {_MAX_ROUNDS} rounds"
        )
        raise VerificationError(message, pass_name=pass_name, rule=rule)

    def _drop_dead_code(self) -> None:
        """Nodes that no output depends on are not worth a rewrite, let alone a refusal."""
        dead = dead_nodes(self.model.graph)
        if any(node_faults(node, self.target) for node in dead):
            for node in dead:
                node.discard()

    def _run_phase(self, passes: Sequence[Pass], last_resort: bool) -> None:
        for current in passes:
            changes = self._changes
            for rule in current.model_rules:
                self._run_model_rule(rule)
            if changes != self._changes:
                self._after_change(current.name)
        if rules := {rule for each in passes for rule in each.rules}:
            taken = len(self.steps)
            self._sweep(self.model.graph, _Turn(rules, last_resort))
            while self._shapes_revealed:
                infer_graph(self.model.graph)
                self._shapes_revealed = False
                self._judge_again()
                if not last_resort:
                    self._sweep(self.model.graph, _Turn(rules, last_resort))
            if names := dict.fromkeys(step.rule.pass_name for step in self.steps[taken:]):
                self._after_change(", ".join(names))

    def _run_model_rule(self, rule: ModelRule) -> None:
        limits = [limit for limit in self.target.model_limits if QUIRK.of(limit.name) in rule.fixes]
        if not (before := list(model_faults(self.model, limits))):
            return
        attempt = rule, *((fault.node, fault.reason) for fault in before)
        try:
            require(self._attempts[attempt] < _MAX_ATTEMPTS, "the target rejects what would mend it")
            rule.rewrite(self.model)
        except Decline as decline:
            self.declines.update(dict.fromkeys((fault.node for fault in before), decline))
        if list(model_faults(self.model, limits)) != before:
            self._attempts[attempt] += 1
            self._record(rule).model_rules[rule.name] += 1
            self._judge_again()

    def _sweep(self, graph: Graph, turn: _Turn) -> None:
        swept = []
        for node in graph.nodes:
            if not node.alive:
                continue
            for each in (node,) if node in self._legal else self._rewrite(graph, node, turn):
                swept.append(each)
                # A body that must be written out is better rewritten afterwards, when more is known about it.
                if each.graphs and (turn.last_resort or self.target.support(each.qualified_op) is not None):
                    for subgraph in each.graphs:
                        self._sweep(subgraph, turn)
        graph.nodes = swept

    def _rewrite(self, graph: Graph, node: Node, turn: _Turn) -> list[Node]:
        if self._hopeless:
            return [node]
        if (waiting := self._waiting.get(node)) is not None and turn.rules.isdisjoint(waiting.rules):
            return [node]
        is_current = waiting is not None and waiting.since == self._changes
        if not (faults := waiting.faults if waiting and is_current else node_faults(node, self.target)):
            self._legal.add(node)
            return [node]
        first, last = self.planner.candidates(node, faults)
        chosen = [rule for rule in (last if turn.last_resort else first) if rule in turn.rules]
        self._waiting[node] = _Waiting(last if turn.last_resort else first, faults, self._changes)
        if not chosen:
            return [node]
        rivals = [rule for rule in self._rivals(node, first, last) if rule not in chosen]
        try:
            plan = self.planner.plan(node, faults, chosen, rivals)
        except Decline as decline:
            earlier = self.declines.get(node)
            self.declines[node] = decline if earlier is None else best_diagnostic([earlier, decline])
            is_main = graph is self.model.graph
            if is_main and self._lookahead and self._lookahead.needs_pin(node, faults, decline, self._legal):
                self._hopeless = [fault for fault in faults if not fault.is_farther]
            decline.__traceback__ = None  # or it keeps the whole search in memory
            return [node]
        self.declines.pop(node, None)
        self._record(plan.step.rule).steps.append(plan.step)
        self.steps.append(plan.step)
        self._shapes_revealed |= bool(node.graphs) or any(value.container for value in node.operands)
        # A limit may look at a node's neighbours, so those that get new ones are judged again.
        self._legal.update(plan.nodes)
        users = [user for value in node.outputs for user in value.users]
        for each in (node, *users, *(value.producer for value in (*node.inputs, *plan.results) if value)):
            self._legal.discard(each)
            self._waiting.pop(each, None)
        return splice(graph, node, plan)

    def _judge_again(self) -> None:
        self._judged_at = self._changes
        self._legal.clear()
        self._waiting.clear()

    def _rivals(self, node: Node, first: list[Rule], last: list[Rule]) -> list[Rule]:
        """Cost cannot tell what it is worth to do without a stuck producer, nor how often a body runs."""
        for value in node.inputs:
            if (source := value.producer) and source in self.declines and node_faults(source, self.target):
                return []
        return first if node.graphs else [*first, *last]

    def _record(self, rule: Rule | ModelRule) -> PassLog:
        self._changes += 1
        self._last_rule = rule.pass_name, rule.name
        if rule.pass_name not in self.log:
            self.log[rule.pass_name] = PassLog()
        return self.log[rule.pass_name]
