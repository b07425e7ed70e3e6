"""From a reference to the IR's text: the parameters, the contract and the traced statements."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from . import examples as example_sets
from .domain import limit_values, runs_at, small_shape
from .graph import Graph, Index, Value, type_name
from .interface import Buffer, Interface, Names
from .reference import BadReference, Reference, explain
from .sizes import Printer, Unsupported, expression_of, hint_of, needs_reals, product, require
from .tracer import Tracer, storage_key

MOST_OPAQUE_RUNS = 3
# A size may grow this much beyond the examples, and a tensor this much, or up to the floor.
SIZE_GROWTH, SIZE_FLOOR = 8, 4096
TENSOR_GROWTH, TENSOR_FLOOR, TENSOR_CEILING = 16, 1 << 26, (1 << 31) - (1 << 25)


class Translation:
    """`hints` is the example whose sizes decide the branches."""

    def __init__(
        self,
        reference: Reference,
        examples: example_sets.Examples,
        hints: list[Any],
        symbolic: bool,
    ) -> None:
        self.reference, self.examples, self.hints = reference, examples, hints
        self.notes = list(examples.notes)
        self.left_out = len(reference.examples) - len(examples.kept)
        self.text = Printer()
        self.highest: dict[Any, int] = {}
        self.environment = ShapeEnv(duck_shape=False, specialize_zero_one=False)
        self.shapes = {
            position: [self.new_size(n) if symbolic and n > 1 else n for n in x.shape]
            for position, x in enumerate(hints)
            if isinstance(x, torch.Tensor)
        }
        self.start()

    def new_size(self, hint: int) -> Any:
        symbol = self.environment.create_symbol(
            hint,
            ConstantSource(f"size{len(self.environment.var_to_range)}"),
            DimDynamic.DYNAMIC,
            do_not_specialize_zero_one=True,
        )
        size = self.environment.create_symintnode(symbol, hint=hint)
        self.environment._update_var_to_range(
            symbol, type(self.environment.var_to_range[symbol])(1, 1 << 40)
        )
        return size

    def start(self) -> None:
        self.names, self.graph = Names(), Graph(self.text)
        self.kernel = self.names(self.reference.name)
        self.interface = Interface(self.reference, self.hints)
        self.weights: dict[str, Value] = {}
        names = [self.names(name) for name in self.reference.argument_names]
        for position, shape in self.shapes.items():
            extents = [expression_of(size) for size in shape]
            self.interface.inputs.append(
                Buffer(names[position], self.hints[position].dtype, extents, position)
            )
            for axis, extent in enumerate(extents):
                if extent.is_Symbol and extent not in self.interface.sizes:
                    self.interface.sizes[extent] = self.names(f"{names[position]}_size{axis}")
        self.text.names = self.interface.sizes

    def _parameter(self, buffer: Buffer, shape: list[Any]) -> Value:
        def load(index: Index) -> str:
            return f"{buffer.name}[{', '.join(index) or 0}]"

        name = None if buffer.dtype.is_floating_point else buffer.name
        return Value(
            shape, buffer.dtype, load, parameter=name, origins=frozenset([name] if name else [])
        )

    def add_weight(self, path: str) -> Value:
        if path not in self.weights:
            tensor = self.reference.weights[path]
            buffer = Buffer(
                self.names(path), tensor.dtype, [sympy.Integer(n) for n in tensor.shape], path
            )
            self.interface.weights.append(buffer)
            self.interface.weights.sort(key=lambda b: list(self.reference.weights).index(b.origin))
            self.weights[path] = self._parameter(buffer, list(tensor.shape))
        return self.weights[path]

    def add_outputs(self, results: list[tuple[torch.dtype, list[Any]]]) -> None:
        if not results:
            raise BadReference("it returns no tensor")
        for n, (dtype, shape) in enumerate(results):
            name = self.names("out" if len(results) == 1 else f"out{n}")
            self.interface.outputs.append(
                Buffer(name, dtype, [expression_of(size) for size in shape])
            )

    def tie_factors(self) -> None:
        """Equal products of sizes, as of flattened tensors, become equal sizes if the examples agree."""
        axes = {
            expression_of(size): (size, [e[position].shape[axis] for e in self.examples.kept])
            for position, shape in reversed(self.shapes.items())
            for axis, size in reversed(list(enumerate(shape)))
        }
        for guard in [self.environment.replace(g.expr) for g in self.environment.guards]:
            if not isinstance(guard, sympy.Eq):
                continue
            left, right = ([s for s in axes if s in side.free_symbols] for side in guard.args)
            pairs = dict(zip(left, right))
            if guard.subs(pairs) == sympy.true and all(
                axes[a][1] == axes[b][1] for a, b in pairs.items()
            ):
                for a, b in pairs.items():
                    require(axes[a][0] == axes[b][0])

    def fix_real_sizes(self, results: list[Value]) -> None:
        formulas = [guard.expr for guard in self.environment.guards]
        formulas += [expression_of(size) for result in results for size in result.shape]
        symbols = set().union(*map(needs_reals, formulas))
        for size in (size for shape in self.shapes.values() for size in shape):
            if expression_of(size) in symbols:
                require(size == hint_of(size))

    def trace(self) -> None:
        """The first run finds which sizes are tied or fixed, and the second writes them so."""
        paths = {storage_key(t): path for path, t in reversed(self.reference.weights.items())}

        def find_weight(tensor: torch.Tensor) -> Value | None:
            return (
                self.add_weight(paths[storage_key(tensor)])
                if storage_key(tensor) in paths
                else None
            )

        for _ in range(2):
            self.start()
            arguments = list(self.hints)
            for buffer in self.interface.inputs:
                arguments[buffer.origin] = self._parameter(buffer, self.shapes[buffer.origin])
            results = Tracer(self.reference, self.graph, find_weight).run(arguments)
            self.tie_factors()
            self.fix_real_sizes(results)
        self.add_outputs([(result.dtype, result.shape) for result in results])
        for result, buffer in zip(results, self.interface.outputs):
            index, ranges = self.graph.ranges("i", result.shape)
            self.graph.public.discard(result.root().temporary or "")
            self.graph.statements.append(
                f"{buffer.name}[{', '.join(index) or 0}] = {result.at(index)}"
                + (f" for {ranges}" if ranges else "")
            )

    def _sizes_of(self, example: list[Any]) -> dict[Any, int] | None:
        pairs = [
            (e, n) for b in self.interface.inputs for e, n in zip(b.shape, example[b.origin].shape)
        ]
        sizes = {extent: n for extent, n in pairs if extent.is_Symbol}
        return sizes if all(extent.subs(sizes) == n for extent, n in pairs) else None

    def _conditions(self) -> tuple[list[Any], list[dict[Any, int]]]:
        """What the trace assumed, and the examples that meet it."""
        guards = [self.environment.replace(guard.expr) for guard in self.environment.guards]
        shapes = []
        for example in self.examples.kept:
            sizes = self._sizes_of(example)
            if sizes is None or not all(guard.subs(sizes) for guard in guards):
                self.notes.append(
                    f"the example ({example_sets.describe(example)}) lies outside the contract"
                )
                self.left_out += 1
            elif sizes not in shapes:
                shapes.append(sizes)
        guards += [
            c for c in self.graph.conditions if all(c.subs(sizes) == sympy.true for sizes in shapes)
        ]
        known = set(self.interface.sizes)
        guards = [
            sympy.Ge(g.lhs, 1)
            if isinstance(g, sympy.Ne) and g.rhs == 0 and g.lhs.is_nonnegative
            else g
            for g in guards
        ]
        return [
            g for g in dict.fromkeys(guards) if g.free_symbols and g.free_symbols <= known
        ], shapes

    def _ranges(self, conditions: list[Any], shapes: list[dict[Any, int]]) -> list[str]:
        """Conditions on one size become its range, as far as they can; the others stay."""
        small, everything = small_shape(conditions, shapes), list(conditions)

        def runs(symbol: Any, size: int) -> bool:
            sizes = {**small, symbol: size}
            return not all(c.subs(sizes) for c in everything) or runs_at(self.interface, sizes)

        clauses = []
        for symbol, name in self.interface.sizes.items():
            seen = [sizes[symbol] for sizes in shapes]
            low, high = 1, max(SIZE_GROWTH * max(seen), SIZE_FLOOR)
            for condition in [c for c in conditions if c.free_symbols == {symbol}]:
                if _is_monotonic(condition):
                    holds = functools.partial(condition.subs, symbol)
                    low, high = _edge(holds, min(seen), low), _edge(holds, max(seen), high)
                    conditions.remove(condition)
            if self.graph.computes_subscripts:
                high = _edge(functools.partial(runs, symbol), max(seen), high)
            self.highest[symbol] = high
            clauses.append(f"{name}={low}..{high}")
        return clauses + [f"where({self.text.expression(condition)})" for condition in conditions]

    def _limits(self, shapes: list[dict[Any, int]]) -> list[str]:
        clauses = []
        for count in dict.fromkeys(
            product(b.shape) for b in self.interface.inputs + self.interface.outputs
        ):
            if len(sympy.sympify(count).free_symbols) and not count.is_Symbol:
                most = max(int(count.subs(sizes)) for sizes in shapes)
                limit = max(min(max(TENSOR_GROWTH * most, TENSOR_FLOOR), TENSOR_CEILING), most)
                if count.subs(self.highest) > limit:
                    clauses.append(f"where({self.text.expression(count)} <= {limit})")
        return clauses

    def _declare(self, buffer: Buffer, qualifier: str) -> str:
        extents = ", ".join(self.text.expression(extent) for extent in buffer.shape) or "1"
        return f"{qualifier}{type_name(buffer.dtype)} {buffer.name}[{extents}]"

    def write(self) -> str:
        interface = self.interface
        conditions, shapes = self._conditions()
        if not shapes:
            raise Unsupported("none of the examples fits the trace")
        limit_values(interface, self.graph, self.examples.kept, conditions, shapes)
        parameters = [self._declare(b, "const ") for b in interface.inputs + interface.weights]
        parameters += [self._declare(buffer, "") for buffer in interface.outputs]
        parameters += [f"long {name}" for name in interface.sizes.values()]
        contract = [self._ranges(conditions, shapes) + self._limits(shapes)]
        contract.append([
            f"{b.name}[{self.text.expression(sympy.sympify(product(b.shape)))}]={b.values[0]}..{b.values[1]}"
            for b in interface.inputs + interface.weights if b.values
        ])  # fmt: skip
        contract.append(
            [
                "at(" + ", ".join(f"{n}={sizes[s]}" for s, n in interface.sizes.items()) + ")"
                for sizes in shapes
                if sizes
            ]
        )
        lines = [f"kernel {self.kernel}({', '.join(parameters)})"]
        lines += ["contract " + " ".join(clauses) for clauses in contract if clauses]
        return "\n".join([*lines, "", self.graph.body(), ""])


def _is_monotonic(condition: Any) -> bool:
    """Whether a condition on one size changes only once as that grows."""
    if not condition.is_Relational or condition.rel_op == "==":
        return False
    if condition.rel_op == "!=":
        return bool(condition.lhs.is_Symbol and condition.rhs == 1)
    plain = all(type(f).__name__ == "FloorDiv" for f in condition.atoms(sympy.Function))
    return plain and sum(node.is_Symbol for node in sympy.preorder_traversal(condition)) == 1


def _edge(holds: Callable[[int], Any], inside: int, limit: int) -> int:
    """The last value, on the way from `inside` to `limit`, at which a monotonic condition holds."""
    if holds(limit):
        return limit
    while abs(limit - inside) > 1:
        middle = (inside + limit) // 2
        inside, limit = (middle, limit) if holds(middle) else (inside, middle)
    return inside


def _hints(examples: example_sets.Examples) -> list[list[Any]]:
    """Examples to trace, best first. A size of 1 cannot be told from a broadcast, so it is fixed."""

    def ones(example: list[Any]) -> int:
        return sum(n == 1 for x in example if isinstance(x, torch.Tensor) for n in x.shape)

    def grown(position: int, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        seen = [max(e[position].shape[axis] for e in examples.kept) for axis in range(x.dim())]
        shape = [
            3 if n == 1 and (axis == 0 or seen[axis] > 1) else n for axis, n in enumerate(x.shape)
        ]
        return torch.empty(shape, dtype=x.dtype, device="meta")

    best = min(examples.kept, key=lambda example: (ones(example), -example_sets.elements(example)))
    larger = [grown(position, x) for position, x in enumerate(best)]
    return [larger, best] if ones(larger) < ones(best) else [best]


def _opaque(reference: Reference, examples: example_sets.Examples) -> Translation:
    """The interface alone. Sizes are symbolic if the examples show how the results' follow."""
    tried = sorted(examples.kept, key=example_sets.elements)[:MOST_OPAQUE_RUNS]
    results = [example_sets.run(reference, example) for example in tried]
    translation = Translation(reference, examples, tried[-1], False)
    known: dict[tuple[int, ...], Any] = {}

    def history(tensors: list[Any], axis: int) -> tuple[int, ...]:
        return tuple(tensor.shape[axis] for tensor in tensors)

    def size_of(seen: tuple[int, ...]) -> Any:
        return seen[0] if len(set(seen)) == 1 else known.get(seen)

    inputs = {position: [e[position] for e in tried] for position in translation.shapes}
    for tensors in inputs.values():
        for seen in (history(tensors, axis) for axis in range(tensors[0].dim())):
            if size_of(seen) is None:
                known[seen] = translation.new_size(seen[-1])
    outputs = [
        (same[0].dtype, [size_of(history(list(same), a)) for a in range(same[0].dim())])
        for same in zip(*results)
    ]
    if any(size is None for _, shape in outputs for size in shape):
        outputs = [(result.dtype, list(result.shape)) for result in results[-1]]
    else:
        translation.shapes = {
            p: [size_of(history(t, a)) for a in range(t[0].dim())] for p, t in inputs.items()
        }
    translation.start()
    for path in reference.weights:
        translation.add_weight(path)
    translation.add_outputs(outputs)
    translation.graph.subscripts = {buffer.name for buffer in translation.interface.inputs}
    translation.graph.conditions = [
        expression_of(size) >= min(seen) for seen, size in known.items()
    ]
    return translation


def translate(reference: Reference) -> tuple[Translation, str, str | None]:
    """The translation, its text, and why that has no statements, if it has none."""
    examples = example_sets.unify(reference)
    attempts = _hints(examples)
    trouble = ""
    for hints, symbolic in [*((h, True) for h in attempts), (attempts[-1], False)]:
        try:
            translation = Translation(reference, examples, hints, symbolic)
            translation.trace()
            text = translation.write()
        except BadReference:
            raise
        except Unsupported as error:
            trouble = str(error)
        except Exception as error:
            trouble = explain(reference.files, error)
        else:
            if not symbolic:
                translation.notes.append(
                    f"the sizes are fixed, because with symbolic ones: {trouble}"
                )
            return translation, text, None
    try:
        translation = _opaque(reference, examples)
        return translation, translation.write(), trouble
    except (BadReference, Unsupported):
        raise
    except Exception as error:
        raise BadReference(explain(reference.files, error)) from error
