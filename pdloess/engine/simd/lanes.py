"""Explicit SIMD for Numba.

A function marked `traced` is ordinary Python that runs once, while Numba compiles its caller. Its
arithmetic on `Lanes` becomes vector instructions, and its Python loops and lists vanish. So one
formula serves every degree and kernel, and vectorises by construction. A vector has `WIDTH` lanes,
as many as suit the processor.
"""

import inspect
import math
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import zip_longest
from typing import Any, NewType

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .target import MASKS_ARE_FREE, WIDTH, WIDTH_BITS

#: How many elements ahead to `Memory.prefetch`.
LOOKAHEAD = 256

#: Marks a parameter of a traced function that is an ordinary int while it is traced.
Constant = NewType("Constant", int)
#: What stands for a vector: `Lanes`, an `Index`, a number, or a number for each lane.
type Operand = Lanes | Index | float | NDArray[np.float64]

_DOUBLE, _INT, _INT32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)
_trace = threading.local()
_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor: operator.methodcaller("floor"),
    np.sqrt: lambda a: sqrt(a),
}


def _shuffle(a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
    order = ir.Constant(ir.VectorType(_INT32, WIDTH), list(lanes))
    return _trace.builder.shuffle_vector(a, b, order)


def _assemble(scalars: Sequence[ir.Value]) -> ir.Value:
    vector = ir.Constant(ir.VectorType(scalars[0].type, WIDTH), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = _trace.builder.insert_element(vector, scalar, _INT32(lane))
    return vector


def _splat(scalar: ir.Value) -> ir.Value:
    vector = _assemble([scalar])
    return _shuffle(vector, vector, [0] * WIDTH)


def _call(name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(_trace.builder.module, signature, name)
    return _trace.builder.call(function, args)


def _vector(value: Operand) -> ir.Value:
    if isinstance(value, Index):
        return _splat(_trace.builder.sitofp(value.ir, _DOUBLE))
    if isinstance(value, Lanes):
        return value.ir
    return ir.Constant(_VECTOR, np.resize(np.asarray(value, float), WIDTH).tolist())


def _integer(value: Index | int) -> ir.Value:
    return value.ir if isinstance(value, Index) else _INT(value)


def _is(value: Operand, number: float) -> bool:
    return isinstance(value, int | float) and value == number


class Mask:
    """A truth value for each lane."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    def __and__(self, other: Mask) -> Mask:
        return Mask(_trace.builder.and_(self.ir, other.ir))

    def __or__(self, other: Mask) -> Mask:
        return Mask(_trace.builder.or_(self.ir, other.ir))

    def count(self) -> Index:
        """How many are true."""
        bits = _trace.builder.bitcast(self.ir, ir.IntType(WIDTH))
        return Index(_trace.builder.zext(_trace.builder.ctpop(bits), _INT))

    def leading(self) -> Index:
        """How many are true before the first that is not."""
        bits = _trace.builder.zext(_trace.builder.bitcast(self.ir, ir.IntType(WIDTH)), _INT)
        return Index(_trace.builder.cttz(_trace.builder.not_(bits), cgutils.true_bit))

    @classmethod
    def first(cls, count: Index | int) -> Mask:
        lanes = ir.Constant(ir.VectorType(_INT, WIDTH), list(range(WIDTH)))
        return cls(_trace.builder.icmp_signed("<", lanes, _splat(_integer(count))))


class Lanes:
    """A vector of doubles. Literal zeros and ones fold away, so sparse polynomials are cheap."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    @classmethod
    def of(cls, value: Operand) -> Lanes:
        return cls(_vector(value))

    def lane(self, number: int) -> Lanes:
        """One lane's value, in every lane."""
        return Lanes(_shuffle(self.ir, self.ir, [number] * WIDTH))

    @classmethod
    def from_indices(cls, indices: Sequence[Index]) -> Lanes:
        return cls(_trace.builder.sitofp(_assemble([index.ir for index in indices]), _VECTOR))

    def index(self, lane: int) -> Index:
        """One lane's value, which is a whole number."""
        value = _trace.builder.extract_element(self.ir, _INT32(lane))
        return Index(_trace.builder.fptosi(value, _INT))

    def _arithmetic(self, name: str, a: Operand, b: Operand) -> Lanes:
        return Lanes(getattr(_trace.builder, name)(_vector(a), _vector(b), flags=("contract",)))

    def __add__(self, other: Operand) -> Lanes:
        return self if _is(other, 0) else self._arithmetic("fadd", self, other)

    def __mul__(self, other: Operand) -> Any:
        if _is(other, 0):
            return 0.0
        return self if _is(other, 1) else self._arithmetic("fmul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Operand) -> Lanes:
        return self._arithmetic("fsub", self, other)

    def __rsub__(self, other: Operand) -> Lanes:
        return -self if _is(other, 0) else self._arithmetic("fsub", other, self)

    def __truediv__(self, other: Operand) -> Lanes:
        return self._arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: Operand) -> Lanes:
        return self._arithmetic("fdiv", other, self)

    def __neg__(self) -> Lanes:
        return Lanes(_trace.builder.fneg(self.ir))

    def __abs__(self) -> Lanes:
        return Lanes(_call(f"llvm.fabs.v{WIDTH}f64", _VECTOR, self.ir))

    def __gt__(self, other: Operand) -> Mask:
        return Mask(_trace.builder.fcmp_ordered(">", self.ir, _vector(other)))

    def __lt__(self, other: Operand) -> Mask:
        return Lanes.of(other) > self

    def __le__(self, other: Operand) -> Mask:
        return Mask(_trace.builder.fcmp_ordered("<=", self.ir, _vector(other)))

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Operand) -> Any:
        """Lets the formulas that NumPy arrays also run through call a few of NumPy's functions."""
        if function in _OPERATORS:
            numbers = (a.item() if isinstance(a, np.generic) else a for a in operands)
            return _OPERATORS[function](*numbers)
        a, b = map(Lanes.of, operands)
        choose = {"maximum": maximum, "minimum": minimum}[function.__name__]
        return where(a.equals(a), choose(a, b), a)  # NaN wins, as in NumPy

    def floor(self) -> Lanes:
        return Lanes(_call(f"llvm.floor.v{WIDTH}f64", _VECTOR, self.ir))

    def equals(self, other: Operand) -> Mask:
        return Mask(_trace.builder.fcmp_ordered("==", self.ir, _vector(other)))


def where(mask: Mask, a: Operand, b: Operand) -> Lanes:
    return Lanes(_trace.builder.select(mask.ir, _vector(a), _vector(b)))


def _numpy_where(self: object, function: object, kinds: object, args: Any, kwargs: object) -> Lanes:
    return where(*args) if function is np.where else NotImplemented


# Lets the formulas that NumPy arrays also run through say `np.where`.
Mask.__array_function__ = Lanes.__array_function__ = _numpy_where  # type: ignore[attr-defined]


def maximum(a: Lanes, b: Operand) -> Lanes:
    return where(a > b, a, b)


def minimum(a: Lanes, b: Operand) -> Lanes:
    return where(a < b, a, b)


def sqrt(a: Lanes) -> Lanes:
    return Lanes(_call(f"llvm.sqrt.v{WIDTH}f64", _VECTOR, a.ir))


def _series(coefficients: list[Any], x: Lanes) -> Lanes:
    """A polynomial by Estrin's scheme, whose steps wait less for each other than Horner's."""
    while len(coefficients) > 1:
        pairs = zip_longest(coefficients[::2], coefficients[1::2], fillvalue=0.0)
        coefficients, x = [x * high + low for low, high in pairs], x * x
    return coefficients[0]


def arcsin(a: Lanes) -> Lanes:
    """For a in [0, 1]: the series of arctan, at an eighth of the angle."""
    tangent = a * (1.0 / (1.0 + sqrt(maximum(1.0 - a * a, 0.0))))
    for _ in range(2):
        tangent = tangent * (1.0 / (1.0 + sqrt(1.0 + tangent * tangent)))
    return _series([(-1) ** j * 8 / (2 * j + 1) for j in range(10)], tangent * tangent) * tangent


def exp(a: Lanes) -> Lanes:
    """To about 1e-14, for arguments that are clipped to +-600. LLVM's own is not vectorised."""
    a = minimum(maximum(a, -600.0), 600.0)
    n = Lanes(_call(f"llvm.rint.v{WIDTH}f64", _VECTOR, (a * (1 / math.log(2))).ir))
    series = _series([1 / math.factorial(j) for j in range(12)], a - n * math.log(2))
    # Adding 2 ** 52 leaves the biased exponent in the low bits, from where it moves into place.
    integers = ir.VectorType(_INT, WIDTH)
    bits = _trace.builder.bitcast((n + (2.0**52 + 1023)).ir, integers)
    bits = _trace.builder.shl(bits, ir.Constant(integers, [52] * WIDTH))
    return series * Lanes(_trace.builder.bitcast(bits, _VECTOR))


def transpose(rows: Sequence[Operand]) -> list[Lanes]:
    """Transpose a square of lanes, padding missing rows with zeros."""
    vectors = [_vector(row) for row in rows] + [_vector(0.0)] * (WIDTH - len(rows))
    for bit in (1, 2, 4)[:WIDTH_BITS]:
        low = [WIDTH + i - bit if i & bit else i for i in range(WIDTH)]
        high = [WIDTH + i if i & bit else i + bit for i in range(WIDTH)]
        vectors = [
            _shuffle(vectors[i & ~bit], vectors[i | bit], high if i & bit else low)
            for i in range(WIDTH)
        ]
    return [Lanes(vector) for vector in vectors]


def totals(values: Sequence[Operand]) -> list[Lanes]:
    """The sum over the lanes of each value, packed into vectors."""
    squares = (transpose(values[i : i + WIDTH]) for i in range(0, len(values), WIDTH))
    return [sum(square[1:], square[0]) for square in squares]


class Index:
    """An integer that is known only at run time."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    def __add__(self, other: Index | int) -> Index:
        return Index(_trace.builder.add(self.ir, _integer(other)))

    def __mul__(self, other: Index | int) -> Index:
        return Index(_trace.builder.mul(self.ir, _integer(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Index | int) -> Index:
        return Index(_trace.builder.sub(self.ir, _integer(other)))

    def halved(self, times: int) -> Index:
        return Index(_trace.builder.ashr(self.ir, _INT(times)))

    def round_down(self, power_of_two: int) -> Index:
        return Index(_trace.builder.and_(self.ir, _INT(-power_of_two)))

    def choose(self, a: Operand, b: Operand) -> Lanes:
        """Return `a` if this is positive, and else `b`."""
        positive = _trace.builder.icmp_signed(">", self.ir, _INT(0))
        return Lanes(_trace.builder.select(positive, _vector(a), _vector(b)))

    def at_most(self, other: Index | int) -> Index:
        smaller = _trace.builder.icmp_signed("<", self.ir, _integer(other))
        return Index(_trace.builder.select(smaller, self.ir, _integer(other)))


def _move(
    count: Index | int | None, whole: Callable[[], None], some: Callable[[Any], None]
) -> None:
    """Load or store `count` lanes, or all. Where masks are dear, a full vector does without."""
    if count is None:
        whole()
    elif MASKS_ARE_FREE:
        some(count)
    else:
        full = _trace.builder.icmp_signed(">=", _integer(count), _INT(WIDTH))
        with _trace.builder.if_else(full, likely=True) as (all_lanes, fewer):
            with all_lanes:
                whole()
            with fewer:
                some(count)


class Memory:
    """A C-contiguous array, indexed as if flat. Numba's bounds checking covers it."""

    def __init__(self, kind: types.Array, value: ir.Value) -> None:
        array = _trace.context.make_array(kind)(_trace.context, _trace.builder, value)
        # Numba's pointer still has a type, which llvmlite deprecates. A bitcast would keep it.
        address = _trace.builder.ptrtoint(array.data, _INT)
        self._data = _trace.builder.inttoptr(address, ir.PointerType())
        self._element = _trace.context.get_data_type(kind.dtype)
        self._real = isinstance(kind.dtype, types.Float)
        self._bits = 8 * _trace.context.get_abi_sizeof(self._element)
        self.size = Index(array.nitems)
        self.row_length = Index(cgutils.unpack_tuple(_trace.builder, array.shape)[-1])

    def _pointer(self, index: Index | int, count: Index | int = 1) -> ir.Value:
        if _trace.context.enable_boundscheck:
            with when(Index(_integer(count))):
                for end in (index, index + Index(_integer(count)).at_most(WIDTH) - 1):
                    cgutils.do_boundscheck(
                        _trace.context, _trace.builder, _integer(end), self.size.ir
                    )
        return self._unchecked_pointer(index)

    def _unchecked_pointer(self, index: Index | int) -> ir.Value:
        return _trace.builder.gep(self._data, [_integer(index)], source_etype=self._element)

    def _element_at(self, index: Index | int) -> ir.Value:
        return _trace.builder.load(self._pointer(index), typ=self._element)

    def _widen(self, vector: ir.Value) -> Lanes:
        if not self._real:
            return Lanes(_trace.builder.sitofp(vector, _VECTOR))
        return Lanes(vector if self._bits == 64 else _trace.builder.fpext(vector, _VECTOR))

    def _narrow(self, value: Operand | Mask) -> ir.Value:
        stored = ir.VectorType(self._element, WIDTH)
        if isinstance(value, Mask):
            return _trace.builder.zext(value.ir, stored)
        if not self._real:
            return _trace.builder.fptosi(_vector(value), stored)
        return (
            _vector(value) if self._bits == 64 else _trace.builder.fptrunc(_vector(value), stored)
        )

    def _run(self, index: Index | int, count: Index | int) -> tuple[ir.Value, str]:
        """A pointer to a vector, and the type's name in LLVM's masked operations."""
        name = f"v{WIDTH}{'f' if self._real else 'i'}{self._bits}.p0"
        return self._pointer(index, count), name

    def index(self, index: Index | int) -> Index:
        value = self._element_at(index)
        return Index(value if self._bits == 64 else _trace.builder.sext(value, _INT))

    def __getitem__(self, index: Index | int) -> Lanes:
        """One element, in every lane."""
        return self._widen(_splat(self._element_at(index)))

    def load(
        self, index: Index | int, count: Index | int | None = None, only: Mask | None = None
    ) -> Lanes:
        """Consecutive elements, but zeros after the first `count` or outside `only`."""
        kind, found = ir.VectorType(self._element, WIDTH), Sum()

        def whole() -> None:
            pointer = self._run(index, WIDTH)[0]
            found.set(self._widen(_trace.builder.load(pointer, align=1, typ=kind)))

        def some(mask: Mask, checked: Index | int) -> None:
            pointer, name = self._run(index, checked)
            arguments = pointer, _INT32(1), mask.ir, ir.Constant(kind, None)
            found.set(self._widen(_call(f"llvm.masked.load.{name}", kind, *arguments)))

        if only is None:
            _move(count, whole, lambda count: some(Mask.first(count), count))
        else:
            some(only, 0)
        return found.value

    def store(self, index: Index | int, value: Operand | Mask, count: Index | None = None) -> None:
        stored = self._narrow(value)

        def whole() -> None:
            _trace.builder.store(stored, self._run(index, WIDTH)[0], align=1)

        def some(count: Index) -> None:
            pointer, name = self._run(index, count)
            arguments = stored, pointer, _INT32(1), Mask.first(count).ir
            _call(f"llvm.masked.store.{name}", ir.VoidType(), *arguments)

        _move(count, whole, some)

    def prefetch(self, index: Index) -> None:
        """A hint to fetch an element, which need not exist."""
        pointer = self._unchecked_pointer(index)
        _call("llvm.prefetch.p0", ir.VoidType(), pointer, _INT32(0), _INT32(3), _INT32(1))

    def gather(self, indices: Sequence[Index]) -> Lanes:
        return self._widen(_assemble([self._element_at(i) for i in indices]))

    def scatter(self, indices: Sequence[Index], value: Operand | Mask) -> None:
        """Store each lane at its index. Where indices repeat, the lowest lane wins."""
        vector = self._narrow(value)
        for lane, index in reversed(list(enumerate(indices))):
            element = _trace.builder.extract_element(vector, _INT32(lane))
            _trace.builder.store(element, self._pointer(index))

    def item_or_only(self, index: Index) -> Lanes:
        """`__getitem__` for an array that may hold one value for all."""
        return self[index * (self.size - 1).at_most(1)]

    def gather_or_only(self, indices: Sequence[Index]) -> Lanes:
        """`gather` for an array that may hold one value for all."""
        several, found = self.size - 1, Sum()
        with when(several):
            found.add(self.gather(indices))
        with unless(several):
            found.add(self[0])
        return found.value

    def load_or_only(self, index: Index, count: Index) -> Lanes:
        """`load` for an array that may hold one value for all."""
        found = Sum(where(Mask.first(count), self[0], 0.0))
        with when(self.size - 1):
            found.set(self.load(index, count))
        return found.value


class Sum:
    """A running total, which survives a `loop`."""

    def __init__(self, start: Operand = 0.0) -> None:
        self._slot = cgutils.alloca_once(_trace.builder, _VECTOR)
        self.set(start)

    def set(self, value: Operand) -> None:
        _trace.builder.store(_vector(value), self._slot)

    @property
    def value(self) -> Lanes:
        return Lanes(_trace.builder.load(self._slot, typ=_VECTOR))

    def add(self, term: Operand) -> None:
        self.set(self.value + term)


class Count:
    """Like `Sum`, for an `Index`."""

    def __init__(self, start: Index | int = 0) -> None:
        self._slot = cgutils.alloca_once(_trace.builder, _INT)
        self.set(start)

    def set(self, value: Index | int) -> None:
        _trace.builder.store(_integer(value), self._slot)

    @property
    def value(self) -> Index:
        return Index(_trace.builder.load(self._slot, typ=_INT))

    def add(self, term: Index | int) -> None:
        self.set(self.value + term)


@contextmanager
def loop(start: Index | int, stop: Index | int, step: Index | int = 1) -> Iterator[Index]:
    """A loop that runs at run time."""
    bounds = _integer(start), _integer(stop), _integer(step)
    with cgutils.for_range_slice(builder := _trace.builder, *bounds) as (index, _):
        yield Index(index)
        last = builder.block
    # Unrolling would only cost registers and time to compile. A loop's hints refer to themselves.
    hints = builder.module.add_metadata([str(len(builder.module.metadata))])
    hints.operands = hints, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hints)


@contextmanager
def repeat() -> Iterator[Callable[[Index], None]]:
    """A loop without end. It gives a function that leaves it unless a count is positive."""
    builder = _trace.builder
    start, end = builder.append_basic_block(), builder.append_basic_block()

    def go_on_if(count: Index) -> None:
        rest = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed(">", count.ir, _INT(0)), rest, end)
        builder.position_at_end(rest)

    builder.branch(start)
    builder.position_at_end(start)
    yield go_on_if
    builder.branch(start)
    builder.position_at_end(end)


@contextmanager
def when(count: Index) -> Iterator[None]:
    """A block that runs only if `count` is positive."""
    with _trace.builder.if_then(_trace.builder.icmp_signed(">", count.ir, _INT(0))):
        yield


def unless(count: Index) -> AbstractContextManager[None]:
    """A block that runs only if `count` is not positive."""
    return when(count * -1 + 1)


def _wrap(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return Memory(kind, value)
    if hasattr(kind, "types"):  # a tuple
        values = cgutils.unpack_tuple(_trace.builder, value)
        fields = [_wrap(*field) for field in zip(kind.types, values)]
        return kind.instance_class(*fields) if hasattr(kind, "fields") else fields
    if isinstance(kind, types.Float):
        return Lanes(_splat(value))
    return Index(_trace.context.cast(_trace.builder, value, kind, types.int64))


def traced(function: Callable[..., Index | None]) -> Callable[..., Any]:
    """Make `function` callable from a kernel.

    Arrays arrive as `Memory`, integers as `Index` and floats as `Lanes`. A parameter annotated
    `Constant` arrives as itself, and must be a constant of the kernel. It may return an `Index`.
    """
    signature = inspect.signature(function, eval_str=True)
    constant = [parameter.annotation is Constant for parameter in signature.parameters.values()]

    def typer(typing_context: object, *kinds: Any) -> object:
        if not all(isinstance(k, types.IntegerLiteral) for k, c in zip(kinds, constant) if c):
            return None

        def generate(
            context: Any, builder: ir.IRBuilder, _: object, values: list[ir.Value]
        ) -> ir.Value:
            _trace.context, _trace.builder = context, builder
            # Otherwise vectors that spill to the stack straddle cache lines.
            builder.function.attributes.alignstack = 64
            builder.function.attributes.add("norecurse")  # llvmlite skips a set with no flag
            arguments = zip(kinds, values, constant)
            result = function(*(k.literal_value if c else _wrap(k, v) for k, v, c in arguments))
            return context.get_dummy_value() if result is None else result.ir

        return (types.int64 if signature.return_annotation is Index else types.none)(
            *kinds
        ), generate

    first = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [first, *(p.replace(annotation=p.empty) for p in signature.parameters.values())]
    typer.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    typer.__name__ = function.__name__
    return intrinsic(prefer_literal=True)(typer)
