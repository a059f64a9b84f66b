"""What the interpreter runs: a frozen list of instructions over keys of the caller's choice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")


@dataclass(slots=True, eq=False)
class Instruction(Generic[Key]):
    op: str
    version: int
    attributes: Mapping[str, Any]
    """Plain Python values and arrays. A subgraph is a Program."""
    inputs: Sequence[Key | None]
    outputs: Sequence[Key | None]
    domain: str = ""
    label: str = ""
    source: Any = None
    """Whatever the instruction was made from. The interpreter does not look at it."""

    def reads(self) -> list[Key]:
        """The inputs, and what the subgraphs take from outside."""
        keys = [key for key in self.inputs if key is not None]
        for attribute in self.attributes.values():
            if isinstance(attribute, Program):
                keys += attribute.captured
        return keys


@dataclass(eq=False)
class Program(Generic[Key]):
    inputs: Sequence[Key]
    instructions: Sequence[Instruction[Key]]
    outputs: Sequence[Key]
    source: Any = None

    @cached_property
    def captured(self) -> list[Key]:
        """Keys that are read but not defined here: constants, and values of an enclosing scope."""
        defined: set[Key | None] = set(self.inputs)
        read: dict[Key, None] = {}
        for instruction in self.instructions:
            read.update(dict.fromkeys(instruction.reads()))
            defined.update(instruction.outputs)
        return [key for key in read | dict.fromkeys(self.outputs) if key not in defined]

    @cached_property
    def releases(self) -> list[Sequence[Key | None]]:
        """For each instruction, the keys that nothing after it needs."""
        needed: set[Key | None] = set(self.outputs)
        releases: list[Sequence[Key | None]] = []
        for instruction in reversed(self.instructions):
            releases.append(tuple(last := {*instruction.outputs, *instruction.reads()} - needed))
            needed |= last
        return releases[::-1]
