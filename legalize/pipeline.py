"""The passes, in order. This is the one module outside passes/ that imports it."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable, Sequence

from legalize import passes
from legalize._errors import LegalizeError
from legalize.rewrite.rules import Pass, Rule
from legalize.targets.files import nearest


def _discover() -> list[Pass]:
    modules = [
        importlib.import_module(f"legalize.passes.{each.name}")
        for each in pkgutil.iter_modules(passes.__path__)
    ]
    ranked = sorted(
        (getattr(module, "ORDER", 50), module.__name__, module.PASS)
        for module in modules
        if hasattr(module, "PASS")
    )
    return [each for _, _, each in ranked]


PASSES = _discover()


def select_passes(skip: Iterable[str] = (), extra_rules: Sequence[Rule] = ()) -> list[Pass]:
    """The pipeline without the skipped rules or passes, and with the user's own rules ahead of it."""
    if not isinstance(extra_rules, Sequence) or not all(isinstance(each, Rule) for each in extra_rules):
        raise LegalizeError("extra_rules must be a list of functions decorated with @legalize.rule(...)")
    selected = (
        [Pass(extra_rules[0].pass_name, "Your own rules", list(extra_rules)), *PASSES]
        if extra_rules
        else PASSES
    )
    skipped = {skip} if isinstance(skip, str) else set(skip)
    known = [name for each in selected for name in each.names]
    for name in sorted(skipped - set(known)):
        raise LegalizeError(f"there is no rule or pass named '{name}'. {nearest(name, known)}")
    return [each.without(skipped) for each in selected if each.name not in skipped]
