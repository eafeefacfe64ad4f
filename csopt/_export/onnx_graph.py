"""ONNX nodes and constants, under names that no column has."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

ML = "ai.onnx.ml"


class OnnxGraph:
    def __init__(self, onnx: Any, inputs: Sequence[str]) -> None:
        self.onnx, self.types = onnx, onnx.TensorProto
        self.nodes: list[Any] = []
        self.constants: dict[Any, Any] = {}
        prefix = "_" * (max(len(name) - len(name.lstrip("_")) for name in inputs) + 1)
        self._names = (f"{prefix}{number}" for number in count())

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, or else a constant."""
        return self.several(op, 1, *inputs, **attributes)[0]

    def several(self, op: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [x if isinstance(x, str) else self._constant(np.array(x)) for x in inputs]
        outputs = [next(self._names) for _ in range(n_outputs)]
        lists = {key: attributes.pop(key) for key, x in [*attributes.items()] if np.ndim(x)}
        node = self.onnx.helper.make_node(op, names, outputs, **attributes)
        # Told the type, onnx does not inspect each of a forest's million values.
        kinds = self.onnx.AttributeProto
        for key, values in lists.items():
            kind = {"f": kinds.FLOATS, "i": kinds.INTS}.get(values.dtype.kind, kinds.STRINGS)
            node.attribute.append(self.onnx.helper.make_attribute(key, values.tolist(), None, kind))
        self.nodes.append(node)
        return outputs

    def double(self, values: str) -> str:
        return self.add("Cast", values, to=self.types.DOUBLE)

    def encoded(self, keys: str, known: Any, values: Any, otherwise: int) -> str:
        """The whole number that goes with each key."""
        tensor = self.onnx.numpy_helper.from_array
        table = {"keys_tensor": known, "values_tensor": values, "default_tensor": [otherwise]}
        tensors = {name: tensor(np.array(each)) for name, each in table.items()}
        return self.add("LabelEncoder", keys, domain=ML, **tensors)

    def zero_unless(self, is_sound: str, fault: str) -> str:
        """An index out of range is the way to stop, and the error quotes the node's name."""
        at = self.add("Where", is_sound, [0], [1])
        return self.add("Gather", [0.0], at, name=f"csopt: {fault} ({next(self._names)})")

    def changed_if(self, tests: str, texts: str, change: Callable[[str], str]) -> str:
        """A batch in which no test holds is spared the work."""
        counts = self.add("Cast", tests, to=self.types.INT32)
        is_needed = self.add("Cast", self.add("ReduceMax", counts, keepdims=0), to=self.types.BOOL)
        outer, helper, branches = self.nodes, self.onnx.helper, {}
        for name, step in {"then": change, "else": lambda x: self.add("Identity", x)}.items():
            self.nodes = []
            result = helper.make_tensor_value_info(step(texts), self.types.STRING, None)
            branches[f"{name}_branch"] = helper.make_graph(self.nodes, name, [], [result])
        self.nodes = outer
        return self.add("If", is_needed, **branches)

    def _constant(self, array: Any) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = self.onnx.numpy_helper.from_array(array, next(self._names))
        return self.constants[key].name
