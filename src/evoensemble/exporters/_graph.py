"""Array arithmetic that writes an ONNX graph. Numbers are float64 unless they are cast."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from evoensemble._version import __version__

DOUBLE, STRING = TensorProto.DOUBLE, TensorProto.STRING
_OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8
_SHORT = 16  # numbers; fewer are not worth a cast
_DOMAINS = dict.fromkeys(("LabelEncoder", "TreeEnsembleRegressor"), "ai.onnx.ml")
_DOMAINS["Tokenizer"] = _RUNTIMES_OWN = "com.microsoft"  # no standard one splits text into letters


def _operator(kind: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.op(kind, *((other, self) if reflected else (self, other)))

    return method


class Tensor:
    """A value in a graph, with NumPy's operators and broadcasting."""

    __array_ufunc__ = None  # so that an array on the left hands the operation over

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __radd__ = _operator("Add"), _operator("Add", True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __matmul__, __and__, equals = _operator("MatMul"), _operator("And"), _operator("Equal")
    at_most, at_least = _operator("Min"), _operator("Max")

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __abs__(self) -> "Tensor":
        return self.op("Abs")

    def square(self) -> "Tensor":
        return self * self

    def clip(self, limit: float) -> "Tensor":
        """What becomes of NaN is up to the runtime."""
        return self.at_most(limit).at_least(-limit)

    def is_missing(self) -> "Tensor":
        return self.op("IsNaN")

    def filled(self, values: Any) -> "Tensor":
        return self.is_missing().choose(values, self)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.op("Where", if_true, if_false)

    def as_number(self) -> "Tensor":
        return self.op("Cast", to=DOUBLE)

    def as_index(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    def rounded_to_single(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT).as_number()

    def columns(self, indices: Any) -> "Tensor":
        return self.op("Gather", self.graph.indices(indices), axis=1)

    def pick_from(self, table: Any) -> "Tensor":
        """`table[self]`, where this holds whole numbers."""
        return self.graph.op("Gather", table, self.as_index(), axis=0)

    def with_axis(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", self.graph.indices([axis]))

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def sum(self, axis: int, keep: bool = False) -> "Tensor":
        return self.op("ReduceSum", self.graph.indices([axis]), keepdims=int(keep))

    def largest(self) -> "Tensor":
        """Of each row, as a column."""
        return self.op("ReduceMax", self.graph.indices([1]))

    def argmax(self, keep: bool = False) -> "Tensor":
        return self.op("ArgMax", axis=1, keepdims=int(keep))

    def shares(self) -> "Tensor":
        return self / self.sum(1, keep=True)

    def softmax(self) -> "Tensor":
        return self.op("Softmax", axis=1)

    def smallest(self, k: int) -> tuple["Tensor", "Tensor"]:
        """Each row's `k` least values in rising order, and their positions."""
        indices = self.graph.indices
        # With a spare row, since TopK of no rows kills the process in older runtimes.
        padded = self.op("Pad", indices([0, 0, 1, 0]))
        found = self.graph.node("TopK", [padded, indices([k])], 2, largest=0)
        values, positions = (each.op("Slice", indices([0]), indices([-1])) for each in found)
        return values, positions


class Graph:
    def __init__(self, public_names: Iterable[str]) -> None:
        """No inner value is named like one of `public_names`."""
        taken = list(public_names)
        prefixes = (f"v{number or ''}/" for number in count())
        prefix = next(p for p in prefixes if not any(name.startswith(p) for name in taken))
        self._names = (f"{prefix}{number}" for number in count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[Any, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, *width: int | str, doc: str) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *width], doc))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: Any, *width: int) -> None:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))

    def constant(self, array: np.ndarray) -> Tensor:
        """In the array's own type. Equal arrays are stored once."""
        stored = numpy_helper.from_array(array)
        key = sha256(stored.SerializeToString()).digest()
        if key not in self._constants:
            stored.name = next(self._names)
            self._constants[key] = stored
        return Tensor(self, self._constants[key].name)

    def numbers(self, values: Any) -> Tensor:
        if isinstance(values, Tensor):
            return values
        array = np.asarray(values, np.float64)
        with np.errstate(over="ignore"):
            single = array.astype(np.float32)
        if array.size > _SHORT and np.array_equal(single, array, equal_nan=True):
            return self.constant(single).as_number()  # widened on load, which halves the file
        return self.constant(array)

    def indices(self, values: Any) -> Tensor:
        return self.constant(np.asarray(values, np.int64))

    def flags(self, values: Any) -> Tensor:
        return self.constant(np.asarray(values, bool))

    @cached_property
    def _n_rows(self) -> Tensor:
        return Tensor(self, self._inputs[0].name).op("Shape", end=1)

    def each_row(self, values: Any) -> Tensor:
        """A vector, repeated for every row of the input."""
        shape = self.op("Concat", self._n_rows, self.indices([len(values)]), axis=0)
        return self.op("Expand", values, shape)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return self.op("Concat", *parts, axis=1) if parts else self.each_row([])

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        return self.node(kind, inputs, 1, **attributes)[0]

    def node(self, kind: str, inputs: Sequence[Any], n_outputs: int, **more: Any) -> list[Tensor]:
        given = [self.numbers(each).name for each in inputs]
        made = [next(self._names) for _ in range(n_outputs)]
        self._nodes.append(helper.make_node(kind, given, made, domain=_DOMAINS.get(kind), **more))
        return [Tensor(self, name) for name in made]

    def add_in_turn(self, start: Tensor, term: Callable[..., Tensor], *series: Any) -> Tensor:
        """Add `term` of each step along the series' first axes: in order, and one at a time."""
        inputs = [start, *map(self.numbers, series)]
        outer, self._nodes = self._nodes, []
        arguments = [Tensor(self, next(self._names)) for _ in inputs]
        total = arguments[0] + term(*arguments[1:])
        *given, made = (
            helper.make_tensor_value_info(each.name, DOUBLE, None) for each in (*arguments, total)
        )
        body, self._nodes = helper.make_graph(self._nodes, "step", given, [made]), outer
        return self.op("Scan", *inputs, body=body, num_scan_inputs=len(series))

    def finish(self, name: str, metadata: dict[str, str]) -> onnx.ModelProto:
        opsets = _OPSETS | {n.domain: 1 for n in self._nodes if n.domain == _RUNTIMES_OWN}
        constants = list(self._constants.values())
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
            producer_name="evoensemble",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model
