"""Requests as bytes, and the arrays of replies as NumPy's. docs/protocol.md has the format."""

import math
import struct
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import msgpack
import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError, LimitError

Array: TypeAlias = NDArray[Any]
Doubles: TypeAlias = NDArray[np.float64]
Fields: TypeAlias = dict[str, Any]

REQUEST, REPLY = 0, 1
MESSAGE_BYTES = 64 << 20
BATCH_CHAINS = 16_384
COLUMNS = 1_000_000
# Large values travel in pieces of this size, which stay in the cache.
PIECE_BYTES = 2 << 20

F64, F32, I32, C128 = np.dtype("<f8"), np.dtype("<f4"), np.dtype("<i4"), np.dtype("<c16")
# Narrowest first.
INTEGERS: dict[str, np.dtype[Any]] = {
    "u8": np.dtype("u1"),
    "i8": np.dtype("i1"),
    "u16": np.dtype("<u2"),
    "i16": np.dtype("<i2"),
    "i32": I32,
}
DTYPES: dict[str, np.dtype[Any]] = {"f64": F64, "f32": F32, "c128": C128, **INTEGERS}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def resident_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """What an array comes back as. The narrow types are for the way up only."""
    return C128 if dtype.kind == "c" else F64 if dtype.kind == "f" else I32


def array_type(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Fields:
    return {"dtype": DTYPE_NAMES[dtype], "shape": shape}


def order_of(array: Array) -> Literal["F", "C"]:
    """The order that is cheaper to read it in."""
    return "F" if array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1]) else "C"


def _encode(value: object) -> object:
    if isinstance(value, np.ndarray) and value.dtype in DTYPE_NAMES:
        order = order_of(value)
        data = value.tobytes(order)
        return {**array_type(value.dtype, value.shape), "order": order, "data": data}
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"the daemon takes no such {type(value).__name__}")


def request(method: str, arguments: Mapping[str, object]) -> bytes:
    """Every id is 0: replies come in order, and a connection that loses count is not used again."""
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        message: bytes = msgpack.packb([REQUEST, 0, method, [given]], default=_encode)
    except (TypeError, ValueError, OverflowError) as cause:
        raise InvalidError(f"an argument of {method} cannot be sent: {cause}") from None
    if len(message) > MESSAGE_BYTES:
        raise LimitError(f"the request has {len(message)} bytes, and the limit is {MESSAGE_BYTES}")
    return message


def request_head(
    method: str, arguments: Mapping[str, object], key: str, like: Array, order: str
) -> bytes:
    """A request up to the data of its last argument, `key`, which is an array like this one."""
    empty = {**array_type(like.dtype, like.shape), "order": order, "data": b""}
    message = request(method, {**arguments, key: empty})
    return message[: -len(msgpack.packb(b""))] + struct.pack(">BI", 0xC6, like.nbytes)  # bin 32


def view(fields: Fields) -> Array:
    """An array of a reply, read-only."""
    values = np.frombuffer(fields["data"], DTYPES[fields["dtype"]])
    return values.reshape(fields["shape"], order=fields["order"])


def _decode(value: object) -> object:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if isinstance(value, dict):
        return view(value).copy(order="K") if "data" in value else decode(value)
    return value


def decode(result: Fields) -> Fields:
    """A result with its arrays as NumPy's own, and its shapes as tuples."""
    return {key: tuple(item) if key == "shape" else _decode(item) for key, item in result.items()}


def decode_values(result: Fields) -> Fields:
    """The same for a result whose names the user chose."""
    return {name: _decode(value) for name, value in result.items()}


def pieces(shape: tuple[int, ...], dtype: np.dtype[Any]) -> list[slice]:
    """Ranges of rows that each make about one piece."""
    rows, row_bytes = shape[0], math.prod(shape[1:]) * dtype.itemsize
    step = max(1, PIECE_BYTES // row_bytes if row_bytes else rows)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
