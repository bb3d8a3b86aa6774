"""The tensors among the inert records of a PyTorch file's pickle. The names are those of `torch/_utils.py`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from imgconv.containers import strides
from imgconv.containers.pickles import MAX_STEPS, Name, Outside, Record, TooLong
from imgconv.containers.storage import File
from imgconv.containers.tensor import Tensor, checked_shape, stored_dtype
from imgconv.core.errors import ImgconvError

MAX_TENSORS = 100_000
MAX_DEPTH = 100
MAX_REPEATED = 1 << 28
"""How many more values than it has bytes a file's tensors may have, through `expand` and shared storages."""
_MAX_KEY, _MAX_NAME = 200, 1000
_MOST_SKIPPED = 3

_STORAGE_TYPES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Bool": "bool",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Untyped": "uint8",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
}
# These have no storage class, so a tensor names them itself.
_NAMED_TYPES = (
    *("uint16", "uint32", "uint64"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
)
_VIEWS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor")
_WRAPPERS = ("_rebuild_parameter", "_rebuild_parameter_with_state", "_rebuild_device_tensor_from_cpu_tensor")
_MODULE_PARTS = ("_modules", "_parameters", "_buffers")


class Storages(NamedTuple):
    file: Callable[[str], File]
    """By key."""
    swap: bool


class Storage(NamedTuple):
    key: str
    kind: str
    """Its class without `Storage`, such as `Float`."""

    @classmethod
    def of(cls, reference: Any) -> "Storage":
        match reference:
            case Outside(
                id=("storage", Name(name=name), str(key), _, _) | ("storage", Name(name=name), str(key), _, _, None)
            ):
                return cls(key, name[:_MAX_KEY].removesuffix("Storage"))
        raise ValueError("a tensor names no storage")

    @property
    def itemsize(self) -> int:
        return stored_dtype(_STORAGE_TYPES.get(self.kind, "uint8")).itemsize


def find_tensors(saved: Any, storages: Storages, file: File) -> list[Tensor]:
    """Each is named by the keys that lead to it, joined with `/`."""
    tensors: list[Tensor] = []
    skipped: list[str] = []
    for keys, record in _records(saved):
        if len(tensors) >= MAX_TENSORS:
            raise ImgconvError(f"{file.origin} holds more than {MAX_TENSORS:,} tensors. Save fewer in a file.")
        if _rebuilder(record):
            tensors.append(_tensor(_unwrapped(record), storages, file.origin, _name(keys) or file.stem))
        elif record.maker and record.maker.name in ("_reconstruct", "_frombuffer") and len(skipped) < _MOST_SKIPPED:
            skipped.append(_name(keys))
    if sum(tensor.size for tensor in tensors if not tensor.problem) > 64 * file.size + MAX_REPEATED:
        raise ImgconvError(
            f"{file.origin} repeats its {file.size:,} bytes into too many values. Save its tensors before `expand`."
        )
    if tensors and skipped:
        tensors[0] = tensors[0].noted(f"NumPy arrays in a pickle are not read, such as {', '.join(skipped)}")
    return tensors


def _records(saved: Any) -> Iterator[tuple[tuple[str, ...], Record]]:
    """Every tensor and NumPy object, with its keys, in the file's order."""
    entered: set[int] = set()
    steps = itertools.count()

    def walk(value: Any, keys: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Record]]:
        if depth > MAX_DEPTH:
            raise TooLong
        if _rebuilder(value) or _is_numpy(value):
            yield keys, value
        elif id(value) not in entered:
            entered.add(id(value))
            for key, child in _children(value):
                if next(steps) > MAX_STEPS:  # a few bytes can put one list in another a billion times
                    raise TooLong
                if isinstance(child, Record | tuple):
                    yield from walk(child, keys if key is None else (*keys, _spelt(key)), depth + 1)
            # A list or dict is given under each of its names. Objects refer to each other, so one name must do.
            if isinstance(value, tuple) or value.items:
                entered.remove(id(value))

    return walk(saved, (), 0) if isinstance(saved, Record | tuple) else iter(())


def _children(value: Record | tuple[Any, ...]) -> Iterable[tuple[Any, Any]]:
    """An object's own class is never consulted: it has its items, or else its attributes."""
    match value:
        case tuple():
            return enumerate(value)
        case Record(items=[_, *_]):
            return value.items
        case Record(maker=Name(module="torch.return_types"), arguments=(tuple(fields), *_)):
            return enumerate(fields)
        case Record(maker=Name(name="OrderedDict"), arguments=(Record(items=pairs),)):  # Python 2: a list of pairs
            return map(_pair, pairs)
    return [(None, value.state)]


def _pair(item: tuple[Any, Any]) -> tuple[Any, Any]:
    match item:
        case (_, Record(items=[(_, key), (_, value)])):
            return key, value
    return item


def _is_numpy(value: Any) -> bool:
    return isinstance(value, Record) and value.maker is not None and value.maker.module.startswith("numpy")


def _name(keys: tuple[str, ...]) -> str:
    return "/".join(key for key in keys if key not in _MODULE_PARTS)[-_MAX_NAME:]


def _spelt(key: Any) -> str:
    if isinstance(key, str):
        return key[:_MAX_KEY]
    if isinstance(key, tuple) and len(key) <= 8 and not any(isinstance(part, tuple) for part in key):
        return ",".join(map(_spelt, key))[:_MAX_KEY]
    return str(key) if isinstance(key, int | float) and abs(key) < 1 << 64 else "?"


def _rebuilder(record: Any) -> str | None:
    """The name of torch's function that makes this record a tensor, if one does."""
    match record:
        case Record(maker=Name(module="torch._utils" | "torch._tensor", name=name)) if name.startswith("_rebuild_"):
            return name
    return None


def _unwrapped(record: Record) -> Record:
    """The tensor inside a Parameter, a subclass of Tensor, or both."""
    for _ in range(4):
        match _rebuilder(record), record.arguments:
            case (name, (Record() as inner, *_)) if name in _WRAPPERS:
                record = inner
            case ("_rebuild_from_type" | "_rebuild_from_type_v2", (Name() as maker, _, tuple(arguments), _)):
                record = Record(maker, arguments)
    return record


def _tensor(record: Record, storages: Storages, origin: str, name: str) -> Tensor:
    rebuilder = _rebuilder(record) or "an unknown function"
    if rebuilder not in _VIEWS:
        return Tensor.unreadable(origin, name, (), f"is no dense tensor with values ({rebuilder[:60]} makes it)")
    if not 4 <= len(record.arguments) <= 8:
        raise ValueError(f"{name!r} has no shape")
    reference, offset, shape, steps, *rest = record.arguments
    storage, shape = Storage.of(reference), checked_shape(shape, origin)
    kind, known = storage.kind, _STORAGE_TYPES.get(storage.kind)
    if rebuilder == "_rebuild_tensor_v3":
        kind = rest[2].name[:_MAX_KEY] if len(rest) > 2 and isinstance(rest[2], Name) else "?"
        known = kind if kind in _NAMED_TYPES else None
    if known is None:
        return Tensor.unreadable(origin, name, shape, f"has the type {kind}, which imgconv does not read")
    places = (offset, *steps) if isinstance(steps, tuple) and len(steps) == len(shape) else (None,)
    if not all(type(place) is int and 0 <= place < 1 << 63 for place in places):
        raise ValueError(f"{name!r} has impossible strides")
    dtype, values = stored_dtype(known), storages.file(storage.key)
    start, span = offset * dtype.itemsize, strides.reach(shape, steps) * dtype.itemsize
    if math.prod(shape) and start + span > values.size:
        raise ValueError(f"{name!r} reaches past the end of its storage")
    flat = strides.strided(values.part(start, span).data, dtype, storages.swap, shape, steps)
    return _as_torch_shows(Tensor(origin, name, shape, dtype, flat).widened(), rebuilder, rest)


def _as_torch_shows(tensor: Tensor, rebuilder: str, rest: list[Any]) -> Tensor:
    """Apply what the pickle says beside the storage: a quantisation, or a negation that torch put off."""
    if rebuilder == "_rebuild_qtensor":
        match rest:
            case [(Name(name="per_tensor_affine"), float(scale), int(zero)), *_] if abs(zero) < 1 << 32:
                return tensor.dequantized(scale, zero).noted(f"{tensor.name} is stored as {tensor.dtype}")
        return tensor.noted(f"{tensor.name} is quantised per channel; these are its stored integers")
    match rest:
        case [_, _, *_, Record(items=marks)] if ("neg", True) in marks[:2] and tensor.dtype.kind == "f":
            return replace(tensor, flat=lambda start, stop: -tensor.flat(start, stop))
    return tensor
