"""A bare MessagePack-RPC client, written from the protocol's description."""

import itertools
import socket
from typing import NamedTuple

import msgpack
import numpy as np

from .programs import PATIENCE

DTYPES = {"f64": np.dtype("<f8"), "i32": np.dtype("<i4"), "c128": np.dtype("<c16")}
NARROW_DTYPES = {"f32": "<f4", "i16": "<i2", "u16": "<u2", "i8": "i1", "u8": "u1"}
DTYPE_OF_KIND = {"f": "f64", "i": "i32", "u": "i32", "b": "i32", "c": "c128"}
REQUEST, REPLY = 0, 1


class RemoteError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


class Reply(NamedTuple):
    id: int
    error: dict
    result: dict

    def unwrap(self):
        if self.error is not None:
            raise RemoteError(**self.error)
        return self.result


def array(values, order=None):
    """The wire's form of an array; in the order that it has in memory, unless one is given."""
    values = np.asarray(values)
    dtype = DTYPE_OF_KIND[values.dtype.kind]
    order = order or ("F" if values.flags.f_contiguous else "C")
    data = values.astype(DTYPES[dtype], copy=False).tobytes(order)
    return {"dtype": dtype, "shape": list(values.shape), "order": order, "data": data}


def narrow(values, dtype, order="F"):
    """The same with one of the dtypes that only requests have."""
    data = np.asarray(values).astype(NARROW_DTYPES[dtype]).tobytes(order)
    return {"dtype": dtype, "shape": list(np.shape(values)), "order": order, "data": data}


def _encode(value):
    return value.item() if isinstance(value, np.generic) else array(value)


def _decode(fields):
    if fields.keys() != {"dtype", "shape", "order", "data"}:
        return fields
    values = np.frombuffer(fields["data"], DTYPES[fields["dtype"]])
    return values.reshape(fields["shape"], order=fields["order"])


def pack(message):
    """NumPy arrays become the wire's arrays; numbers, lists and text stay what they are."""
    return msgpack.packb(message, default=_encode)


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(PATIENCE)
        self._ids = itertools.count(1)
        self._replies = msgpack.Unpacker(object_hook=_decode, max_buffer_size=1 << 28)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, method, /, **arguments):
        """Sends a request without waiting for the reply, and returns its id."""
        request_id = next(self._ids)
        self.socket.sendall(pack([REQUEST, request_id, method, [arguments]]))
        return request_id

    def receive(self):
        """The next reply, or None once the daemon has ended the connection."""
        while (message := next(self._replies, None)) is None:
            try:
                received = self.socket.recv(1 << 20)
            except ConnectionResetError:
                return None
            if not received:
                return None
            self._replies.feed(received)
        kind, *rest = message
        assert kind == REPLY
        return Reply(*rest)

    def call(self, method, /, **arguments):
        """The method's result. An error is raised as RemoteError."""
        request_id = self.send(method, **arguments)
        reply = self.receive()
        assert reply is not None, f"the daemon ended the connection during {method}"
        assert reply.id == request_id
        return reply.unwrap()

    def refusal(self, code, method, /, **arguments):
        """The message of a call that has to fail with this code, in one line."""
        try:
            result = self.call(method, **arguments)
        except RemoteError as error:
            refused = error
        else:
            raise AssertionError(f"{method} should have failed with {code}, but gave {result}")
        assert refused.code == code, refused
        assert len(refused.message.splitlines()) == 1, refused
        return refused.message

    def put(self, name, value, **options):
        self.call("matrix.put", name=name, value=value, **options)
        return name

    def get(self, name, **options):
        return self.call("matrix.get", name=name, **options)["value"]

    def begin(self, name, like, **options):
        """Starts the upload of a matrix with the type and shape of `like`."""
        dtype = DTYPE_OF_KIND[like.dtype.kind]
        self.call("matrix.begin", name=name, dtype=dtype, shape=list(like.shape), **options)

    def upload(self, name, value, chunk_rows=None, **options):
        """Stores an array of any size, in chunks."""
        chunk_rows = chunk_rows or max(1, (4 << 20) // max(1, value[:1].nbytes))
        self.begin(name, value, **options)
        for first in range(0, len(value), chunk_rows):
            self.call("matrix.append", name=name, value=value[first : first + chunk_rows])
        self.call("matrix.commit", name=name)
        return name

    def names(self):
        return [matrix["name"] for matrix in self.call("matrix.list")["matrices"]]

    def stat(self, name):
        return self.call("stats")[name]
