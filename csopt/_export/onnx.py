"""A program as an ONNX model. Inside it, a value is a vector with an entry for each row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.version import VERSION
from csopt._data.table.columns import Text
from csopt._data.table.numeric import LARGEST
from csopt._export.columns import OPEN_YEARS, codes_by_spelling
from csopt._export.deciding import Program
from csopt._export.graph import Node, Split, call, checked, total, where

_OPERATORS = {
    **{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "=": "Equal", "missing": "IsNaN"},
    **{"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"},
}
_ML = "ai.onnx.ml"
_OUTPUTS = ("decision", "probabilities")
_ISO_DATE = r"\d{4}-(0[1-9]|1[012])-[0-3]\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00(:?00)?)?)?"
_NO_WORD = "\x01"
_NODE_FIELDS = (
    *("nodes_modes", "nodes_featureids", "nodes_values_as_tensor"),
    *("nodes_missing_value_tracks_true", "nodes_truenodeids", "nodes_falsenodeids"),
)


def to_onnx(program: Program, is_text: Mapping[str, bool]) -> bytes:
    """`is_text` has a key for each input column."""
    names = list(is_text)
    if program.position:
        raise CsoptError(
            "A capacity depends on the other rows, and an ONNX model decides each row alone. "
            "Export to SQL, or lift it with decide.capacity=inf and set decide.share."
        )
    if clash := next((name for name in names if name in _OUTPUTS), None):
        raise CsoptError(
            f"The column {clash!r} has the name of an ONNX output. Give its input another "
            f"spelling, as with --column {clash.title()}."
        )
    try:
        import onnx
    except ImportError:
        raise CsoptError("Writing ONNX needs an extra: pip install 'csopt[onnx]'.") from None
    writer, helper, types = _Writer(onnx, names), onnx.helper, onnx.TensorProto
    inputs = [
        helper.make_tensor_value_info(n, types.STRING if is_text[n] else types.DOUBLE, ["rows", 1])
        for n in names
    ]
    kinds = set(map(type, program.decisions))
    is_plain = kinds in ({int}, {float}, {bool})
    labels = np.array(program.decisions if is_plain else list(map(str, program.decisions)))
    # A model that reads no column still answers for each row.
    rows = writer.add("Shape", writer.write(call("cell", data=names[0])))
    decision = writer.add("Expand", writer.write(program.decision), rows)
    proba = [writer.add("Expand", writer.write(each), rows) for each in program.proba.values()]
    results = writer.add("Gather", labels, decision), writer.stack(proba)
    nodes = [helper.make_node("Identity", [a], [b]) for a, b in zip(results, _OUTPUTS, strict=True)]
    kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    outputs = [
        helper.make_tensor_value_info(_OUTPUTS[0], kind, ["rows"]),
        helper.make_tensor_value_info(_OUTPUTS[1], types.DOUBLE, ["rows", len(proba)]),
    ]
    model = helper.make_model(
        helper.make_graph(writer.nodes + nodes, "csopt", inputs, outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_ML, 3)],
        ir_version=9,
        producer_name="csopt",
        producer_version=VERSION,
    )
    return bytes(model.SerializeToString())


class _Writer:
    def __init__(self, onnx: Any, names: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._onnx, self._written = onnx, dict[Any, str]()
        self._prefix = "_" * (max(len(name) - len(name.lstrip("_")) for name in names) + 1)

    def write(self, value: Any) -> str:
        if not isinstance(value, Node):
            return self._constant(np.array([value]))
        if value not in self._written:
            self._written[value] = self._node(value)
        return self._written[value]

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, or else a constant."""
        names = [x if isinstance(x, str) else self._constant(np.array(x)) for x in inputs]
        name = f"{self._prefix}{len(self.nodes)}"
        outputs = [name, f"{name}_counts"] if op == "StringSplit" else [name]
        self.nodes.append(self._onnx.helper.make_node(op, names, outputs, **attributes))
        return name

    def stack(self, names: Sequence[str]) -> str:
        return self.add("Concat", *(self.add("Unsqueeze", name, [1]) for name in names), axis=1)

    def _constant(self, array: Any) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._written:
            self._written[key] = f"{self._prefix}c{len(self.constants)}"
            self.constants.append(self._onnx.numpy_helper.from_array(array, self._written[key]))
        return self._written[key]

    def _node(self, node: Node) -> str:
        add, data, types = self.add, node.data, self._onnx.TensorProto
        if node.op == "date":
            return self.write(_days(node.args[0], data))
        args = [self.write(each) for each in node.args]
        match node.op:
            case "cell" | "text":
                return add("Reshape", getattr(data, "name", data), [-1])
            case "number":
                value = add("Cast", *args, to=types.DOUBLE)
                return add("Where", add("IsInf", value), [np.nan], value)
            case "single":
                value = add("Clip", *args, -LARGEST, LARGEST)
                return add("Cast", add("Cast", value, to=types.FLOAT), to=types.DOUBLE)
            case "key":
                return args[0]
            case "code":
                return add("Cast", self._code(args[0], data), to=types.DOUBLE)
            case "pick":
                at = add("Cast", add("Min", *args, [len(data) - 1.0]), to=types.INT64)
                return add("Gather", np.array(data, dtype=float), at)
            case "only_if":
                return add("Where", *args, [np.nan])
            case "filled":
                return add("Where", add("IsNaN", args[0]), args[1], args[0])
            case "argmin":
                rows = add("Shape", add("Max", *args))
                each = self.stack([add("Expand", name, rows) for name in args])
                return add("ArgMin", each, axis=1, keepdims=0)
            case "trees":
                values = self._trees(self.stack(args), data)
                return add("Cast", add("Reshape", values, [-1]), to=types.DOUBLE)
            case "checked":
                # An index out of range is the way to stop, and the error quotes the node's name.
                at = add("Where", args[0], [0], [1])
                zero = add("Gather", [0.0], at, name=f"{data} ({len(self.nodes)})")
                return add("Add", args[1], zero)
            case "matches":
                return add("RegexFullMatch", *args, pattern=data)
            case "field":
                delimiter, at = data
                return self._fields(args[0], delimiter, at + 1, "0")[at]
        return add(_OPERATORS.get(node.op, node.op[0].upper() + node.op[1:]), *args)

    def _fields(self, text: str, delimiter: str, count: int, filler: str) -> list[str]:
        """The first `count` fields of each text. An empty delimiter means runs of spaces."""
        padded = self.add("StringConcat", text, [((delimiter or " ") + filler) * count])
        # One more row keeps the width when there are no others.
        padded = self.add("Concat", padded, [(delimiter or " ").join(filler * count)], axis=0)
        fields = self.add("StringSplit", padded, delimiter=delimiter, maxsplit=count)
        fields = self.add("Slice", fields, [0], [-1], [0])
        return [self.add("Gather", fields, at, axis=1) for at in range(count)]

    def _code(self, text: str, column: Text) -> str:
        """ONNX can split and join texts but not trim them, so keys have a fixed count of words."""
        codes = codes_by_spelling(column, lambda text: " ".join(filter(None, text.split(" "))))
        count = max((key.count(" ") for key in codes), default=0) + 2
        key, *words = self._fields(text, "", count, _NO_WORD)
        for word in words:
            key = self.add("StringConcat", self.add("StringConcat", key, [" "]), word)
        if not column.case_sensitive:
            # This operator refuses to run on no rows, and other locales need not be installed.
            key = self.add("Concat", key, [" "], axis=0)
            lower = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}
            key = self.add("Slice", self.add("StringNormalizer", key, **lower), [0], [-1])
        keys = [each + f" {_NO_WORD}" * (count - 1 - each.count(" ")) for each in codes]
        table = {"keys_strings": ["", *keys], "values_int64s": [0, *codes.values()]}
        return self.add("LabelEncoder", key, domain=_ML, default_int64=0, **table)

    def _trees(self, values: str, trees: list[Split]) -> str:
        lists = defaultdict(list)
        for number, root in enumerate(trees):
            queue: list[Any] = [root]
            for at, tree in enumerate(queue):
                entry: dict[str, Any] = {"nodes_treeids": number, "nodes_nodeids": at}
                if isinstance(tree, Split):
                    mode = "BRANCH_LT" if tree.test == "<" else "BRANCH_EQ"
                    fields = [mode, tree.argument, tree.value, int(tree.missing_is_yes)]
                    fields += [len(queue), len(queue) + 1]
                    queue += [tree.yes, tree.no]
                else:
                    fields = ["LEAF", 0, 0.0, 0, 0, 0]
                    entry |= {"target_treeids": number, "target_nodeids": at, "target_ids": 0}
                    entry["target_weights_as_tensor"] = tree
                for key, value in (*entry.items(), *zip(_NODE_FIELDS, fields, strict=True)):
                    lists[key].append(value)
        tensor = self._onnx.numpy_helper.from_array
        attributes = {
            key: tensor(np.array(each, dtype=float)) if key.endswith("tensor") else each
            for key, each in lists.items()
        }
        return self.add("TreeEnsembleRegressor", values, domain=_ML, n_targets=1, **attributes)


def _days(text: Node, name: str) -> Node:
    """Days since 1899-12-30, from a date as ISO 8601 writes it."""

    def field(text: Node, delimiter: str, at: int) -> Node:
        return call("field", text, data=(delimiter, at))

    is_none = call("matches", text, data=rf"\D*|({'|'.join(OPEN_YEARS)}).*")
    is_date = call("matches", text, data=_ISO_DATE)
    moment = field(field(where(is_date, text, "0"), "Z", 0), "+", 0)
    has_space = call("matches", moment, data=".* .*")
    date, clock = (where(has_space, field(moment, " ", i), field(moment, "T", i)) for i in (0, 1))
    year, month, day = (call("number", field(date, "-", at)) for at in range(3))
    hour, minute, second = (call("number", field(clock, ":", at)) for at in range(3))
    # With years that start in March, the leap day comes last.
    year, month = where(month < 3.0, year - 1.0, year), where(month < 3.0, month + 12.0, month)
    leaps = [sign * call("floor", year / n) for sign, n in ((1, 4.0), (-1.0, 100.0), (1, 400.0))]
    days = total([365.0 * year, *leaps, call("floor", (153.0 * month - 457.0) / 5.0), day])
    days += (3600.0 * hour + 60.0 * minute + second) / 86400.0 - 693_900.0
    fault = f"column {name} must hold dates like 2024-01-31 or 2024-01-31 17:30:00"
    return checked(where(is_none, np.nan, days), is_none | is_date, fault)
