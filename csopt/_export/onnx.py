"""A program as an ONNX model, node for node."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.version import VERSION
from csopt._export.cells import Checked, Codes, Numbers, Timestamps
from csopt._export.deciding import Program
from csopt._export.onnx_graph import ML, OnnxGraph
from csopt._export.onnx_texts import Texts
from csopt._graph.calendar import DAY, days_of, divided
from csopt._graph.lookups import Find, Pick
from csopt._graph.nodes import (
    LARGEST,
    TESTS,
    Concat,
    Dense,
    Formula,
    Input,
    Node,
    Pool,
    Rescaled,
    Take,
    apply,
    concat,
)
from csopt._graph.runner import in_order
from csopt._graph.trees import Ensemble, Trees

SPARSE_INPUT = "features"
_OUTPUTS = ("decision", "probabilities")
_OPERATORS = {
    **{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "=": "Equal", "missing": "IsNaN"},
    **{"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"},
}


def to_onnx(program: Program, names: Sequence[str], texts: Collection[str]) -> bytes:
    """`names` are the input columns, of which `texts` and those that costs compare are texts."""
    if program.policy.settings.capacity is not None:
        raise CsoptError(
            "A capacity depends on the other rows, and an ONNX model decides each row alone. "
            "Export to SQL, or lift it with decide.capacity=inf and set decide.share."
        )
    further = {} if program.propensity is None else {"propensity": program.propensity}
    own = (*_OUTPUTS, *further, *["score"] * bool(program.score), *program.texts)
    if clash := next((name for name in names if name in own), None):
        raise CsoptError(
            f"The column {clash!r} has the name of an ONNX output. Give its input another "
            f"spelling, as with --column {clash.title()}."
        )
    try:
        import onnx
    except ImportError:
        raise CsoptError("Writing ONNX needs an extra: pip install 'csopt[onnx]'.") from None
    nodes = in_order(program.ranked, program.proba)
    texts = {
        *texts,
        *(x for node in nodes if isinstance(node, Codes | Timestamps) for x in node.names),
    }
    graph, helper, types = OnnxGraph(onnx, names), onnx.helper, onnx.TensorProto
    writer, decisions = _Writer(graph, texts), program.policy.table.decisions
    is_plain = set(map(type, decisions)) in ({int}, {float}, {bool})
    labels = np.array(decisions if is_plain else list(map(str, decisions)))
    ranked, proba = writer.write(program.ranked), writer.write(program.proba)
    decision = graph.add("Gather", labels, graph.add("ArgMin", ranked, axis=1, keepdims=0))
    results = decision, proba, *map(writer.write, further.values())
    results += (writer.whole(program.score),) if program.score else ()
    for node, words in program.texts.values():
        results += (graph.add("Gather", np.array(words), writer.whole(node)),)
    for result, name in zip(results, own, strict=True):
        graph.nodes.append(helper.make_node("Identity", [result], [name]))
    described = helper.make_tensor_value_info
    widths = {
        SPARSE_INPUT: max((node.width for node in nodes if isinstance(node, Input)), default=1)
    }
    inputs = [
        described(x, types.STRING if x in texts else types.DOUBLE, ["rows", widths.get(x, 1)])
        for x in names
    ]
    outputs = [
        described(_OUTPUTS[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
        described(_OUTPUTS[1], types.DOUBLE, ["rows", program.proba.width]),
        *(described(name, types.DOUBLE, ["rows", 1]) for name in further),
        *[described("score", types.INT64, ["rows"])] * bool(program.score),
        *(described(name, types.STRING, ["rows"]) for name in program.texts),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "csopt", inputs, outputs, list(graph.constants.values())),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(ML, 4)],
        ir_version=9,
        producer_name="csopt",
        producer_version=VERSION,
    )
    helper.set_model_props(
        model, {"classes": json.dumps(program.policy.table.classes, default=str)}
    )
    return bytes(model.SerializeToString())


class _Writer:
    """Each node becomes a matrix of its own type, which is cast where another is needed."""

    def __init__(self, graph: OnnxGraph, texts: Collection[str]) -> None:
        self._graph, self._add, self._types, self._texts = graph, graph.add, graph.types, texts
        self._written: dict[Node, dict[int, str]] = {}

    def write(self, output: Node) -> str:
        for node in in_order(output, given=self._written):
            if node not in self._written:
                self._written[node] = {self._type_of(node): self._node(node)}
        return self._as(output, self._types.DOUBLE)

    def whole(self, output: Node) -> str:
        """A node of one column, as a vector of whole numbers."""
        return self._add(
            "Reshape", self._add("Cast", self.write(output), to=self._types.INT64), [-1]
        )

    def _type_of(self, node: Node) -> int:
        if isinstance(node, Formula) and node.op in TESTS:
            return self._types.BOOL
        if isinstance(node, Trees) or (isinstance(node, Formula) and node.op == "single"):
            return self._types.FLOAT
        return self._types.INT64 if isinstance(node, Find) else self._types.DOUBLE

    def _as(self, value: Any, kind: int) -> Any:
        if not isinstance(value, Node):
            return np.atleast_1d(value).astype(bool if kind == self._types.BOOL else float)
        forms = self._written[value]
        if kind not in forms:
            forms[kind] = self._add("Cast", next(iter(forms.values())), to=kind)
        return forms[kind]

    def _node(self, node: Node) -> str:
        add, types, graph = self._add, self._types, self._graph
        match node:
            case Formula():
                return self._formula(node)
            case Trees():
                features = self._as(node.inputs[0], types.FLOAT)
                tables = _tree_tables(node.ensemble)
                return add(
                    "TreeEnsembleRegressor", features, domain=ML, n_targets=node.width, **tables
                )
            case Pick():
                codes = add("Min", self._as(node.inputs[0], types.INT64), node.lasts)
                return add("Gather", node.entries.astype(float), add("Add", codes, node.starts))
            case Codes():
                return Texts(graph, node.names).codes(node)
            case Timestamps():
                return self._moments(node)
            case Numbers():
                return self._numbers(node)
        values = [self._as(each, types.DOUBLE) for each in node.inputs]
        match node:
            case Input():
                return add("Clip", SPARSE_INPUT, -LARGEST, LARGEST)
            case Take():
                return add("Gather", *values, node.columns, axis=1)
            case Rescaled():
                kept = add("Gather", *values, node.columns, axis=1)
                return add("Div", kept, node.divisors.astype(float))
            case Concat():
                return add("Concat", *values, axis=1)
            case Dense():
                return add("Gemm", *values, node.weights, node.biases)
            case Pool():
                runs = add("Reshape", *values, [-1, node.width, node.size])
                return add("ReduceLogSumExp", runs, [2], keepdims=0)
            case Find():
                return self._found(node, *values)
            case Checked():
                is_present = add("Not", add("IsNaN", *values))
                return add("Add", *values, graph.zero_unless(is_present, node.fault))
        return values[0]

    def _formula(self, node: Formula) -> str:
        add, op, types = self._add, node.op, self._types
        n_tests = {"where": 1, "only_if": 1, "and": 2, "or": 2}.get(op, 0)
        args = [
            self._as(x, types.BOOL if at < n_tests else types.DOUBLE)
            for at, x in enumerate(node.args)
        ]
        match op:
            case "single":
                return add("Cast", add("Clip", *args, -LARGEST, LARGEST), to=types.FLOAT)
            case "only_if":
                return add("Where", *args, [np.nan])
            case "filled":
                return add("Where", add("IsNaN", args[0]), args[1], args[0])
            case "asinh":
                # onnxruntime has its own for float32 only.
                root = add("Sqrt", add("Add", add("Mul", *args, *args), [1.0]))
                return add(
                    "Mul", add("Sign", *args), add("Log", add("Add", add("Abs", *args), root))
                )
        return add(_OPERATORS.get(op, op.title()), *args)

    def _found(self, node: Find, first: str, second: str) -> str:
        add, encoded, index = self._add, self._graph.encoded, node.index
        ranks = np.arange(len(index.values))
        high, low = (encoded(x, index.values, ranks, len(ranks)) for x in (first, second))
        numbers = add("Add", add("Add", add("Mul", high, [index.base]), low), index.offsets)
        positions = encoded(numbers, index.numbers, index.positions, node.sizes.max())
        return add("Min", positions, node.sizes)

    def _numbers(self, node: Numbers) -> str:
        if not (texts := [name for name in node.names if name in self._texts]):
            values = self._add("Concat", *node.names, axis=1)
            return self._add("Where", self._add("IsInf", values), [np.nan], values)
        if len(texts) < node.width:
            raise CsoptError(
                f"The costs compare {texts[0]!r} with a text, but it is a number to the model, and "
                "an ONNX input has one type. Compare it with a number."
            )
        listed = (self._as(each, self._types.BOOL) for each in node.inputs)
        return Texts(self._graph, node.names).numbers(*listed)

    def _moments(self, node: Timestamps) -> str:
        names = Texts(self._graph, node.names).moments()
        fields = [Input(len(node.names)) for _ in names]
        self._written |= {
            x: {self._types.DOUBLE: name} for x, name in zip(fields, names, strict=True)
        }
        year, month, day, hour, minute, second, zone = fields
        # A date such as 20240131 has all its digits in the first field.
        hundreds, day_digits = divided(year, 100.0)
        apart = *divided(hundreds, 100.0), day_digits
        is_compact, written = year > 1e4, (year, month, day)
        year, month, day = (
            apply("where", is_compact, *x) for x in zip(apart, written, strict=True)
        )
        clock = days_of(year, month, day) * DAY + 3_600.0 * hour + 60.0 * minute + second
        # An offset is written in hours, as -5, or in hours and minutes, as -530.
        hours = apply("round", zone / 100.0)
        minutes = apply("where", apply("abs", zone) < 100.0, 60.0 * zone, zone - 40.0 * hours)
        return self.write(concat([clock, 60.0 * minutes]))


def _tree_tables(trees: Ensemble) -> dict[str, Any]:
    """ONNX lists all the nodes of a tree together. Here its splits come first."""
    sizes, n_values = 2 * trees.n_splits + 1, trees.leaves.shape[1]
    tree = np.arange(len(sizes)).repeat(sizes)
    number = np.arange(len(tree)) - (sizes.cumsum() - sizes)[tree]
    is_split = number < trees.n_splits[tree]
    first_leaf = trees.n_splits[tree[is_split], None]
    children = np.where(trees.children < 0, first_leaf + ~trees.children, trees.children)

    def spread(of_splits: Any, dtype: type = int) -> Any:
        values: Any = np.zeros(len(tree), dtype)
        values[is_split] = of_splits
        return values

    return {
        "nodes_treeids": tree,
        "nodes_nodeids": number,
        "nodes_modes": np.where(is_split, b"BRANCH_LEQ", b"LEAF"),
        "nodes_featureids": spread(trees.columns),
        "nodes_values": spread(trees.thresholds, float),
        "nodes_missing_value_tracks_true": spread(~trees.gaps_go_right),
        "nodes_truenodeids": spread(children[:, 0]),
        "nodes_falsenodeids": spread(children[:, 1]),
        "target_treeids": tree[~is_split].repeat(n_values),
        "target_nodeids": number[~is_split].repeat(n_values),
        "target_ids": (trees.outputs[tree[~is_split], None] + np.arange(n_values)).ravel(),
        "target_weights": trees.leaves.ravel(),
    }
