"""Values, nodes and graphs: graphsurgeon's linked graph, with identity, types and op versions added.

graphsurgeon keeps producers and consumers in step. Its classes compare by value and detach a consumer in
linear time, so ours compare by identity, and a discarded node is only marked and counted off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnx_graphsurgeon as gs
from onnx_graphsurgeon.util.misc import SynchronizedList

from legalize._schemas import DType, Signature, signature
from legalize.executor.registry import Array
from legalize.io.weights import Weight
from legalize.ir.decline import Decline
from legalize.ir.sizes import Dim, Shape, is_static, static

_MAIN_OPERAND = {"Where": 1, "OneHot": 2}


@dataclass(eq=False, repr=False, slots=True)
class Value(gs.Variable):  # type: ignore[misc]
    """A tensor of the graph, with all that is known about it before a run.

    `dtype`, `shape` and `rank` decline when they are not known. Ask `known_dtype` and `known_shape` to branch.
    """

    __eq__ = object.__eq__
    __hash__ = object.__hash__
    __setattr__ = object.__setattr__

    name: str
    # Only a node's lists are ever edited, so these need not keep another in step.
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    known_dtype: DType | None = None
    known_shape: Shape | None = None
    weight: Weight | None = None
    """The contents, if they are the same in every run."""
    sizes: Array | None = None
    """The contents as an object array of Dims, if they are symbolic sizes."""
    container: onnx.TypeProto | None = None
    """The type of a sequence, map or optional, which has no dtype or shape."""
    declared: onnx.ValueInfoProto | None = None
    tensor: onnx.TensorProto | None = None
    """The initializer that it was read from, without its data."""
    uses: int = 0
    looks: int = 0
    """How often its producer or its users were asked for. That tells a plan which depends on a node's neighbours."""
    output_of: Graph | None = None

    @classmethod
    def constant(cls, name: str, weight: Weight) -> Value:
        value = cls(name)
        value.hold(weight)
        return value

    def hold(self, weight: Weight) -> None:
        self.weight, self.known_dtype, self.known_shape, self.sizes = weight, weight.dtype, weight.shape, None

    @property
    def dtype(self) -> DType:
        if self.known_dtype is None:
            raise Decline(f"{self._origin()} is " + ("not a tensor" if self.container else "of unknown type"))
        return self.known_dtype

    @dtype.setter
    def dtype(self, dtype: DType | None) -> None:
        self.known_dtype = dtype

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise Decline(f"the rank of {self._origin()} is unknown")
        return self.known_shape

    @shape.setter
    def shape(self, shape: Shape | None) -> None:
        self.known_shape = shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...]:
        return static(self.shape)

    @property
    def is_static(self) -> bool:
        return is_static(self.known_shape)

    @property
    def is_empty(self) -> bool:
        return 0 in (self.known_shape or ())

    @property
    def absent(self) -> bool:
        """An omitted optional input or output."""
        return not self.name

    @property
    def is_constant(self) -> bool:
        """Known before a run, whether it is stored or computed from constants and fixed shapes."""
        return self.weight is not None

    @property
    def is_initializer(self) -> bool:
        return self.weight is not None and not self.inputs

    @property
    def producer(self) -> Node | None:
        self.looks += 1
        return self.inputs[0] if self.inputs else None

    @property
    def producer_op(self) -> str:
        """Empty if no node computes it. Unlike `producer`, it does not count as a look."""
        return self.inputs[0].qualified_op if self.inputs else ""

    def made_by(self, *ops: str) -> Node | None:
        """Its producer, if that is one of these ops."""
        return self.producer if self.producer_op in ops else None

    @property
    def users(self) -> list[Node]:
        """The nodes that read it, once per use, those in subgraphs included."""
        self.looks += 1
        return [node for node in self.outputs if node.alive]

    def array(self) -> Array:
        """A constant's contents, not to be changed."""
        if self.weight is None:
            sizes = () if self.sizes is None else self.sizes.flat
            raise Decline(f"{self._origin()} is only known at run time", sizes)
        return self.weight.load()

    def dims(self) -> list[Dim]:
        """The contents, flattened, of a constant or of a tensor computed from shapes."""
        if self.sizes is not None:
            return list(self.sizes.flat)
        return [int(each) for each in self.array().flat]

    def _origin(self) -> str:
        """In the names that the user's model has."""
        if (node := self.producer) is None:
            return f"'{self.name}'"
        if self.name not in node.model.names:
            return f"a result of {node.origin}" if node.origin else "an intermediate result"
        return f"'{self.name}' (from {node.origin or node})"

    def __repr__(self) -> str:
        shape = "?" if self.known_shape is None else list(self.known_shape)
        return f"{self.name}: {self.known_dtype}{shape}"

    __str__ = __repr__


class _Operands(SynchronizedList):  # type: ignore[misc]
    """graphsurgeon's list, without a dictionary for each. The node links itself to the values that it starts with."""

    __slots__ = ("parent_obj",)
    __init__ = list.__init__


class _Inputs(_Operands):
    field_name = "outputs"


class _Outputs(_Operands):
    field_name = "inputs"


class Node(gs.Node):  # type: ignore[misc]
    """One operation, at its own op version. Its attributes never change: rules build new nodes.

    `arg`, `ints` and `number` read an argument by name, whether this version has it as an attribute or an input.
    """

    __eq__ = object.__eq__
    __hash__ = object.__hash__
    __setattr__ = object.__setattr__

    op: str
    name: str
    domain: str
    attrs: dict[str, Any]
    """Only the attributes that are written out."""
    inputs: list[Value]
    outputs: list[Value]
    alive: bool
    proto: onnx.NodeProto | None
    """Where the doc string and metadata come from."""
    origin: Node | None
    """The node of the loaded model that this one stands for."""
    misfit = ""
    """Why it does not fit the definition of its contrib op."""

    def __init__(
        self,
        model: Model,
        op: str,
        version: int,
        attrs: Mapping[str, Any],
        inputs: Iterable[Value],
        outputs: Iterable[Value],
        domain: str = "",
    ) -> None:
        self.op, self.name, self.attrs, self.domain = op, "", dict(attrs), domain
        self.inputs, self.outputs = reads, writes = _Inputs(inputs), _Outputs(outputs)
        reads.parent_obj = writes.parent_obj = self
        self.alive, self.proto, self.origin = True, None, None
        self.model = model
        self.version = version
        self.qualified_op = f"{domain}::{op}" if domain else op
        self.graphs = tuple([each for each in attrs.values() if isinstance(each, Graph)]) if attrs else ()
        for value in self.inputs:
            value.outputs.append(self)
            value.uses += 1
        for value in self.outputs:
            value.inputs.append(self)
        for graph in self.graphs:
            graph.owners += 1

    @property
    def signature(self) -> Signature:
        found = signature(self.op, self.version, self.domain)
        if found is None:
            raise Decline(f"{self.op} is not an operator that ONNX defines")
        return found

    @property
    def is_foreign(self) -> bool:
        """Whether ONNX's default domain does not define it."""
        schema = None if self.domain else signature(self.op, self.version)
        return schema is None or schema.is_contrib

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        for value in self.outputs:
            if value.name:
                return value.name
        return ""

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def operands(self) -> list[Value]:
        """The inputs and outputs that are present."""
        return [value for value in (*self.inputs, *self.outputs) if value.name]

    @property
    def data_type(self) -> DType | None:
        """The dtype that the node computes in: that of its main operand."""
        main = _MAIN_OPERAND.get(self.op, 0)
        if self.op in ("ConstantOfShape", "If", "Loop") or main >= len(self.inputs):
            return self.output.known_dtype if self.outputs else None
        return self.inputs[main].known_dtype

    def input(self, key: int | str) -> Value | None:
        """An input by position or schema name. None if it is omitted or this version lacks it."""
        schema = signature(self.op, self.version, self.domain)
        named = schema.positions if schema else {}
        position = key if isinstance(key, int) else named.get(key, len(self.inputs))
        return self.inputs[position] if position < len(self.inputs) and self.inputs[position].name else None

    def attr(self, name: str, default: Any = None) -> Any:
        """The attribute as written, else this version's default, else `default`."""
        if name in self.attrs:
            return self.attrs[name]
        schema = signature(self.op, self.version, self.domain)
        return schema.defaults.get(name, default) if schema else default

    def arg(self, name: str, default: Any = None) -> Any:
        """An input's Value, or else as `attr`. Either kind can be passed on to the builder."""
        value = self.input(name)
        return self.attr(name, default) if value is None else value

    def ints(self, name: str, default: Iterable[int] = ()) -> list[int]:
        """Declines if the argument is only known at run time."""
        argument = self.arg(name, list(default))
        return [int(each) for each in np.ravel(argument.array() if isinstance(argument, Value) else argument)]

    def number(self, name: str, default: Any = None) -> Any:
        """Declines if the argument is only known at run time."""
        argument = self.arg(name, default)
        return argument.array().item() if isinstance(argument, Value) else argument

    def axis(self, default: int = 0) -> int:
        """The `axis` attribute, counted from the front of the first input."""
        axis = int(self.attr("axis", default))
        return axis + self.inputs[0].rank if axis < 0 else axis

    def replace_uses(self, routes: Mapping[Value, Value]) -> None:
        """Read other values in place of some inputs, in subgraphs too."""
        if not routes.keys().isdisjoint(self.inputs):
            self.read_from([routes.get(value, value) for value in self.inputs])
        for graph in self.graphs:
            for node in graph.nodes:
                node.replace_uses(routes)

    def read_from(self, inputs: Iterable[Value]) -> None:
        for position, new in enumerate(inputs):
            if (old := self.inputs[position]) is not new:
                self.inputs[position] = new
                old.uses -= 1
                new.uses += 1

    def set_alive(self, alive: bool) -> None:
        """Hide the node from its inputs while a replacement is judged, or bring it back."""
        if alive != self.alive:
            self.alive = alive
            for value in self.inputs:
                value.uses += 1 if alive else -1

    def discard(self) -> list[Value]:
        """Take the node out of the graph for good. Returns the values that lost a use."""
        self.set_alive(False)
        released = list(self.inputs)
        for graph in self.graphs:
            graph.owners -= 1
            if not graph.owners:
                released += [value for node in graph.nodes if node.alive for value in node.discard()]
        return released

    def __repr__(self) -> str:
        return f"{self.op} '{self.label}'"

    __str__ = __repr__


class Graph:
    """Nodes in an order in which they can run. Constants belong to no graph: all scopes see them."""

    def __init__(
        self,
        inputs: Iterable[Value],
        nodes: Iterable[Node],
        outputs: Iterable[Value],
        proto: onnx.GraphProto | None = None,
    ) -> None:
        self.inputs, self.nodes, self.outputs = list(inputs), list(nodes), list(outputs)
        self.proto = proto
        self.owners = 0
        for value in self.outputs:
            value.uses += 1
            value.output_of = self

    def walk(self) -> Iterator[Node]:
        """Every live node, each followed by those of its subgraphs."""
        for node in self.nodes:
            if node.alive:
                yield node
                for graph in node.graphs:
                    yield from graph.walk()


@dataclass(eq=False)
class Model:
    proto: onnx.ModelProto
    """The source of the metadata."""
    ir_version: int
    opset: int
    """The opset that the model will be written in. Until then each node has its own version."""
    other_opsets: dict[str, int]
    graph: Graph = field(init=False)
    initializers: list[Value] = field(default_factory=list)
    """Those of the file, in its order. The ones that rewriting leaves unused are not written."""
    unused_initializers: set[Value] = field(default_factory=set)
    """Those that were unused to begin with, and are written all the same."""
    listed: set[Value] = field(default_factory=set)
    """Initializers that are among the graph's inputs."""
    lists_all_initializers: bool = False
    keeps_value_info: bool = False
    """Whether the declared types of inner tensors are written, although they could be inferred."""
    storage: set[str] = field(default_factory=set)
    """Traits of the file that writing it anew removes: functions, sparse, typed-fields and subgraph-initializers."""
    repairs: list[str] = field(default_factory=list)
    """What was invalid in the input, and how it was read."""
    _serial: int = 0

    @cached_property
    def names(self) -> set[str]:
        """Those of the file's values and nodes."""
        return _names_in(self.proto.graph)

    def fresh_name(self, stem: str) -> str:
        """A name that no value or node of the model has."""
        while True:
            self._serial += 1
            if (name := f"{stem}_{self._serial}") not in self.names:
                return name


def _names_in(graph: onnx.GraphProto) -> set[str]:
    names = {each.name for each in graph.input} | {each.name for each in graph.initializer}
    names.update(each.values.name for each in graph.sparse_initializer)
    for node in graph.node:
        names.update(node.output[:], [node.name])
        for attribute in node.attribute[:]:
            if attribute.type == onnx.AttributeProto.GRAPH:
                names |= _names_in(attribute.g)
    return names
