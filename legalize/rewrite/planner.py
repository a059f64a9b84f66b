"""Finding the best legal replacement for one node, off to the side of the graph.

A rule may write nodes that are illegal themselves, and those are planned for in turn. The search is a branch and
bound under a rising ceiling: a cheap plan is found before a costly one is built, and then bounds all the others.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from legalize import _ceilings
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, best_diagnostic
from legalize.ir.faults import OPERATOR, OPSET, Faults
from legalize.ir.graph import Model, Node, Value
from legalize.ir.programs import freeze_node, freeze_nodes
from legalize.rewrite.adapters import is_adapter, may_stay_pending
from legalize.rewrite.applying import apply_rule, in_use, inherit_facts, prune
from legalize.rewrite.cost import OTHER_OP, Handicap, is_provisional, least_cost, running_cost, storage_cost
from legalize.rewrite.memory import Experience, Precedent, Setback
from legalize.rewrite.plans import Draft, Plan, TooCostly
from legalize.rewrite.rules import EXTRA_RULES, Rule
from legalize.rewrite.situations import Situation, situation_of, surroundings_of
from legalize.rewrite.steps import Region, Step
from legalize.rewrite.templates import Template, looks_past, particulars_of
from legalize.targets.legality import node_faults
from legalize.targets.target import Target

_MAX_DEPTH = 48
_FIRST_CEILING, _CEILING_GROWTH = 16, 3
_PLAIN_SCORE = Handicap().score(2) + OTHER_OP
"""A remembered winner that is exact and this short is taken without asking the rules after it."""
_SURPLUS_NODES = 64
"""A rule may write more nodes than a plan can keep, since some are pruned or folded."""
_CYCLE = "every rewrite of it leads back to what the target lacks"
_UNWILLING = Setback(math.inf, Decline())


@dataclass(slots=True)
class _Search:
    """The search for one node."""

    node: Node
    faults: Faults
    situation: Situation
    known: Experience
    precedent: Precedent | None
    rule: Rule | None = None
    """The one whose replacement is being judged."""
    blockers: int = 0
    """The searches further up that this attempt led back to, as in a Setback."""
    provisional: list[Setback] = field(default_factory=list)
    """Those from further down that have blockers."""


class Planner:
    def __init__(self, target: Target, rules: Sequence[Rule]) -> None:
        """Of rules that do equally well, the earlier one wins."""
        self._target, self._rules = target, rules
        self._caveats = [each.feature for each in target.caveats]
        self._candidates: dict[Hashable, tuple[list[Rule], list[Rule]]] = {}
        self._memories = WeakKeyDictionary[Model, dict[Hashable, Experience]]()
        self._memory: dict[Hashable, Experience] = {}
        self._under_way: list[_Search] = []
        self._budget = 0
        self._takes_detours = self._has_shunned_detour = False

    def candidates(self, node: Node, faults: Faults) -> tuple[list[Rule], list[Rule]]:
        """The rules that are meant for these faults, and the last resorts."""
        key = node.qualified_op, *[(fault.feature, fault.limit) for fault in faults.listed]
        if key not in self._candidates:
            rules = [rule for rule in self._rules if node.qualified_op in rule.ops or not rule.ops]
            first = [rule for rule in rules if rule.is_first_choice(faults)]
            self._candidates[key] = first, [rule for rule in rules if rule.is_last_resort(faults)]
        return self._candidates[key]

    def forget(self) -> None:
        self._memories.clear()

    def allow_detours(self) -> bool:
        """Whether that can lead to any plan that was not to be had before."""
        is_news, self._takes_detours = self._has_shunned_detour and not self._takes_detours, True
        return is_news

    def plan(self, node: Node, faults: Faults, rules: Sequence[Rule], rivals: Sequence[Rule] = ()) -> Plan:
        """The best plan that starts with one of the rules. Declines with the most telling of their reasons.

        The rivals compete only if one of the rules may have a plan.
        """
        self._budget = _ceilings.REPLACEMENT_NODES
        self._memory = self._memories.setdefault(node.model, {})
        try:
            return self._search(node, faults, rules, rivals, math.inf)
        finally:
            if self._budget <= 0:  # what failed for want of nodes may succeed elsewhere
                self._memory.clear()

    def _search(
        self, node: Node, faults: Faults, rules: Sequence[Rule], rivals: Sequence[Rule], bound: float
    ) -> Plan:
        situation, depth = situation_of(node, faults), len(self._under_way)
        for at, earlier in enumerate(self._under_way):
            if earlier.situation == situation or depth >= _MAX_DEPTH or self._shuns(node, faults, earlier):
                self._under_way[-1].blockers |= 1 << at
                raise Decline(_CYCLE)
        key = situation, surroundings_of(node) if not depth or self._target.node_limits else None
        search, score = _Search(node, faults, situation, *self._recall(key, node)), math.inf
        setbacks: dict[Rule, Setback] = {}
        self._under_way.append(search)
        try:
            plan = self._best(search, rules, rivals, bound, setbacks)
            score = plan.score
            return plan
        except TooCostly as verdict:
            score = verdict.floor
            raise
        finally:
            self._under_way.pop()
            self._settle(search, setbacks.values(), score)

    def _recall(self, key: Hashable, node: Node) -> tuple[Experience, Precedent | None]:
        """Precedents are kept from the second time on, since most situations come only once."""
        if (known := self._memory.get(key)) is None:
            return self._memory.setdefault(key, Experience()), None
        if (particulars := particulars_of(node)) is None:
            return known, None
        return known, known.precedents.get(particulars) or known.precedents.setdefault(
            particulars, Precedent()
        )

    def _shuns(self, node: Node, faults: Faults, earlier: _Search) -> bool:
        """A detour leads from an op that the target lacks, by way of another, back to the first.

        It seldom gains anything, and since the shapes change on the way, no situation repeats to end it.
        """
        if self._takes_detours or not earlier.node.op == node.op != self._under_way[-1].node.op:
            return False
        is_detour = (
            OPERATOR in faults and node.data_type == earlier.node.data_type and not is_provisional(node)
        )
        self._has_shunned_detour |= is_detour
        return is_detour

    def _settle(self, search: _Search, setbacks: Iterable[Setback], score: float) -> None:
        """What was cut off because it led back to this search can do no better than the search did."""
        own, blockers = 1 << len(self._under_way), 0
        for setback in setbacks:
            setback.blockers &= ~own
            blockers |= setback.blockers
        for setback in search.provisional:
            if setback.blockers & own:
                setback.floor = min(setback.floor, score)
                setback.blockers = setback.blockers & ~own | blockers
        if self._under_way:
            outer = self._under_way[-1]
            outer.blockers |= blockers
            outer.provisional += [each for each in (*search.provisional, *setbacks) if each.blockers]

    def _best(
        self,
        search: _Search,
        rules: Sequence[Rule],
        rivals: Sequence[Rule],
        bound: float,
        setbacks: dict[Rule, Setback],
    ) -> Plan:
        known, viable = search.known, [*rules, *rivals]
        ceiling = known.score + OTHER_OP / 2 if known.winner else _FIRST_CEILING
        best = None
        while True:
            ceiling = bound if len(viable) == 1 else min(ceiling, bound)
            for position, rule in enumerate(viable):
                if position and not best and rule not in rules and not _any_viable(rules, setbacks):
                    break
                limit = min(max(ceiling, known.bound), bound) if rule is known.winner else ceiling
                limit = math.inf if rule.pass_name == EXTRA_RULES else best.score if best else limit
                if plan := self._try(search, rule, limit, setbacks, has_rival=best is not None):
                    if rule.pass_name == EXTRA_RULES:
                        return plan
                    if best:
                        best.discard()
                        setbacks[best.step.rule] = known.setbacks[best.step.rule] = Setback(best.score)
                    best, won_under = plan, limit
                    if rule is known.winner and plan.score == known.score <= _PLAIN_SCORE:
                        return plan
                    best.set_alive(False)  # the others are judged without it among the users of their inputs
            if best:
                best.set_alive(True)
                if best.score <= known.score:
                    known.winner, known.score, known.bound = best.step.rule, best.score, won_under
                    known.setbacks[best.step.rule] = Setback(best.score)
                return best
            if not _any_viable(rules, setbacks):
                declines = (each.decline for each in setbacks.values() if each.decline)
                raise _copy(best_diagnostic(sorted(declines, key=lambda each: each.reason == _CYCLE)))
            viable = [rule for rule in viable if setbacks[rule].floor < math.inf]
            if (floor := min(setbacks[rule].floor for rule in viable)) >= bound:
                raise TooCostly(floor)
            ceiling = max(ceiling * _CEILING_GROWTH, floor * 2)

    def _try(
        self, search: _Search, rule: Rule, bound: float, setbacks: dict[Rule, Setback], has_rival: bool
    ) -> Plan | None:
        """A plan that scores below the bound. Where there is none, the setback is noted."""
        known, precedent = search.known, search.precedent
        if precedent and rule in precedent.unwilling:
            setbacks[rule] = _UNWILLING
            return None
        if (setback := setbacks.get(rule) or known.setbacks.get(rule)) and setback.floor >= bound:
            setbacks[rule] = setback
            return None
        if has_rival and Handicap.of(rule).score(0) >= bound:
            return None
        search.blockers, search.rule = 0, None
        try:
            if precedent and rule.pass_name != EXTRA_RULES:
                return self._follow(precedent, search, rule, bound)
            return self._attempt(search, rule, bound)
        except TooCostly as verdict:
            setbacks[rule] = Setback(max(verdict.floor, bound), None, search.blockers)
        except Decline as decline:
            setbacks[rule] = Setback(math.inf, _copy(decline), search.blockers)
        if search.rule and rule is not known.winner and rule.pass_name != EXTRA_RULES:
            known.setbacks[rule] = setbacks[rule]
        return None

    def _follow(self, precedent: Precedent, search: _Search, rule: Rule, bound: float) -> Plan:
        """An attempt that follows the precedent, or else adds to it."""
        node, template = search.node, precedent.template
        if template and template.rule is rule and self._budget > 0:
            if template.score >= bound:
                raise TooCostly(template.score)
            plan = template.stamp(node, search.faults)
            self._budget -= len(plan.nodes) + 1
            return plan
        looks = looks_past(node)
        try:
            plan = self._attempt(search, rule, bound)
        except Decline as decline:
            if not (search.rule or decline.reason or decline.sizes) and looks_past(node) == looks:
                precedent.unwilling.add(rule)
            raise
        if rule is search.known.winner and looks_past(node) == looks:
            precedent.template = Template.of(node, plan)
        return plan

    def _attempt(self, search: _Search, rule: Rule, bound: float) -> Plan:
        node, room = search.node, int(min(self._budget, 2 * bound + _SURPLUS_NODES))
        b, judged = Builder(node.model, node, room), list[Node]()
        b.faults, b.caveats = search.faults, self._caveats
        try:
            results = self._build(search, rule, b, room, bound)
            draft = Draft(Handicap.of(rule, b.assumptions), bound, nodes=judged)
            built = Region(freeze_nodes(b.nodes), results)
            node.set_alive(False)  # while the new nodes are judged, it is no user of its inputs
            try:
                with in_use(results):
                    self._make_legal(b.nodes, draft)
            finally:
                node.set_alive(True)
            results = [value and draft.routes.get(value, value) for value in results]
            if draft.steps:
                prune(draft.nodes, results)
            nodes = [each for each in draft.nodes if each.alive]
            pending = self._pending(draft, node, nodes, results)
            score = draft.handicap.score(running_cost(nodes) + storage_cost(node, nodes, results))
            score += OTHER_OP * all(each.op != node.op for each in nodes)
            if score >= bound:
                raise TooCostly(score)
        except Decline:
            for abandoned in (*b.nodes, *judged):
                if abandoned.alive:
                    abandoned.discard()
            raise
        inherit_facts(node, results, nodes)
        after = Region(freeze_nodes(nodes), results) if draft.steps else built
        step = Step(
            rule,
            freeze_node(node),
            built,
            draft.steps or (),
            after,
            b.assumptions or (),
            node.origin,
            b.faults,
        )
        return Plan(nodes, results, step, pending, draft.handicap, score)

    def _build(self, search: _Search, rule: Rule, b: Builder, room: int, bound: float) -> list[Value | None]:
        try:
            results = apply_rule(rule, b, search.node)
        except Decline:
            if len(b.nodes) < room:
                raise
            if room >= self._budget:
                search.rule, self._budget = rule, 0
                raise
        if len(b.nodes) >= room and room < self._budget:
            search.rule = rule
            raise TooCostly(bound)
        search.rule = rule
        self._budget -= len(b.nodes) + 1
        for at, earlier in enumerate(self._under_way[:-1]):
            if earlier.rule is rule and (
                not rule.reentrant or earlier.situation.outline == search.situation.outline
            ):
                search.blockers |= 1 << at
                raise Decline(_CYCLE)
        prune(b.nodes, results)
        return results

    def _pending(
        self, draft: Draft, old: Node, nodes: Sequence[Node], results: Sequence[Value | None]
    ) -> dict[Node, Decline]:
        """The adapters that may stay illegal for now. Declines if any other node is stuck."""
        pending = {stuck: cause for stuck, cause in draft.stuck.items() if stuck.alive}
        for stuck, cause in pending.items():
            waits = is_adapter(stuck, node_faults(stuck, self._target), self._target)
            if not (waits and may_stay_pending(stuck, old, nodes, results, self._target)):
                raise cause
        return pending

    def _make_legal(self, nodes: Sequence[Node], draft: Draft) -> None:
        least = {node: least_cost(node) for node in nodes if node.alive}
        draft.spend(sum(least.values()))
        for node, counted in least.items():
            if draft.routes:
                node.replace_uses(draft.routes)
            if not (faults := node_faults(node, self._target)):
                draft.nodes.append(node)
                if counted:
                    draft.spend(running_cost([node]) - counted)
                continue
            first, last = self.candidates(node, faults)
            adapts = is_adapter(node, faults, self._target)
            draft.cost -= counted
            try:
                plan = self._search(node, faults, first if adapts else [*first, *last], (), draft.room)
            except Decline as decline:
                cause = draft.exceeded(decline) if isinstance(decline, TooCostly) else _cause(faults, decline)
                if isinstance(decline, TooCostly) or not (adapts or is_provisional(node)):
                    raise cause from None
                draft.stuck[node] = cause
                draft.nodes.append(node)
                continue
            draft.adopt(node, plan)
            draft.spend(sum(map(least_cost, plan.nodes)))


def _any_viable(rules: Iterable[Rule], setbacks: dict[Rule, Setback]) -> bool:
    return any(setbacks[rule].floor < math.inf for rule in rules)


def _copy(decline: Decline) -> Decline:
    """One without a traceback, which would keep every abandoned node in memory."""
    return Decline(decline.reason, decline.sizes)


def _cause(faults: Faults, decline: Decline) -> Decline:
    fault = max(faults, key=lambda each: (bool(each.sizes), not each.is_farther, each.feature != OPSET))
    op = fault.node.op if fault.node else "an op"
    return best_diagnostic([decline, Decline(f"a rewrite needs {op}, but {fault.reason}", fault.sizes)])
