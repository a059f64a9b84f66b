"""The loop that runs a program, holding only the values that are still needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from legalize.executor.program import Instruction, Key, Program
from legalize.executor.registry import find_kernel


class ExecutionError(Exception):
    """A node rejected the values that it was given."""


class NotRunnableError(ExecutionError):
    """A node may well be valid, but there is no kernel for it or it exceeds a limit."""


@dataclass(frozen=True)
class Subgraph:
    """A graph attribute as a kernel receives it: call it with the inputs, get the list of outputs."""

    program: Program[Any]
    run: Callable[[Sequence[Any]], list[Any]]

    def __call__(self, *inputs: Any) -> list[Any]:
        return self.run(inputs)


class Interpreter(Generic[Key]):
    def __init__(self, constant: Callable[[Key], Any], max_iterations: int | None = None) -> None:
        """`constant` gives the value of a key that nothing computes. It is asked at each use."""
        self._constant = constant
        self._iterations_left = max_iterations

    def run(self, program: Program[Key], feeds: Mapping[Key, Any]) -> list[Any]:
        values: dict[Any, Any] = dict(feeds)
        for instruction, released in zip(program.instructions, program.releases, strict=True):
            results = self.execute(instruction, values)
            for key, result in zip(instruction.outputs, results, strict=True):
                if key is not None:
                    values[key] = result
            for key in released:
                values.pop(key, None)
        return [self.read(key, values) for key in program.outputs]

    def read(self, key: Key, values: Mapping[Key, Any]) -> Any:
        return values[key] if key in values else self._constant(key)

    def execute(self, instruction: Instruction[Key], values: Mapping[Key, Any]) -> list[Any]:
        """One result for each of the instruction's outputs."""
        kernel = find_kernel(instruction.op, instruction.version, instruction.domain)
        if kernel is None:
            raise NotRunnableError(f"{_subject(instruction)}: the executor has no kernel for it")
        inputs = [None if key is None else self.read(key, values) for key in instruction.inputs]
        attributes = dict(instruction.attributes)
        for name, attribute in instruction.attributes.items():
            if isinstance(attribute, Program):
                attributes[name] = self._bind(attribute, values)
        try:
            results = kernel(inputs, attributes, len(instruction.outputs))
        except (NotImplementedError, MemoryError) as error:
            raise NotRunnableError(f"{_subject(instruction)}: {error}") from error
        except (ValueError, IndexError, TypeError, KeyError, ArithmeticError, AttributeError) as error:
            raise ExecutionError(f"{_subject(instruction)}: {error}") from error
        for key in instruction.outputs[len(results) :]:
            if key is not None:
                raise NotRunnableError(
                    f"{_subject(instruction)}: the executor does not compute all its outputs"
                )
            results.append(None)
        return results

    def _bind(self, program: Program[Key], outer: Mapping[Key, Any]) -> Subgraph:
        captured = {key: outer[key] for key in program.captured if key in outer}

        def run(inputs: Sequence[Any]) -> list[Any]:
            if self._iterations_left is not None:
                self._iterations_left -= 1
                if self._iterations_left < 0:
                    raise NotImplementedError("it runs for more steps than the limit allows")
            return self.run(program, captured | dict(zip(program.inputs, inputs, strict=True)))

        return Subgraph(program, run)


def _subject(instruction: Instruction[Any]) -> str:
    return f"{instruction.op} '{instruction.label}'"
