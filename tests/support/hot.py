"""A client that asks for gradients through a window."""

import ctypes
import mmap
import os
import socket
import struct
import time

import msgpack
import numpy as np

from .programs import PATIENCE

CLOSED, OPEN, POSTED, AWAITED = range(4)
LINE = 64
POSTED_ID = 4_000_000_000
SEQUENTIALLY_CONSISTENT = 5


class Hot:
    """A connection with a model and a window, written from the protocol's description."""

    def __init__(self, daemon, case, size=4096, chains=1, **options):
        self.client = daemon.connect()
        bound = case.bind(self.client, **options)
        self.request = {"model": bound["model"], "dim": bound["dim"], "chains": chains}
        self.client.send("glm.window", bytes=size)
        first, [descriptor], _, _ = socket.recv_fds(self.client.socket, 1, 1, 0)
        assert msgpack.unpackb(first + self.client.socket.recv(100))[2:] == [None, {}]
        with os.fdopen(descriptor, "r+b") as file:
            self.memory = mmap.mmap(file.fileno(), size)
        self.state = ctypes.c_uint32.from_buffer(self.memory)
        self.theta = np.frombuffer(self.memory, count=chains * bound["dim"], offset=LINE)
        after = LINE + -(-self.theta.nbytes // LINE) * LINE
        self.results = np.frombuffer(self.memory, count=chains + self.theta.size, offset=after)
        self.theta[:] = np.tile(case.theta, chains)
        self._swap = ctypes.CDLL("libatomic.so.1")["__atomic_compare_exchange_4"]
        self._swap.restype = ctypes.c_bool

    def change(self, old, new):
        expected, order = ctypes.c_uint32(old), SEQUENTIALLY_CONSISTENT
        return self._swap(ctypes.byref(self.state), ctypes.byref(expected), new, order, order)

    def post(self, state, **changes):
        """Sends requests until the head is found open."""
        struct.pack_into("5I", self.memory, 8, POSTED_ID, *(self.request | changes).values(), 0)
        deadline = time.monotonic() + PATIENCE
        while not self.change(OPEN, state):
            assert time.monotonic() < deadline
            self.client.call("glm.window_grad", **self.request)
            self.results[:] = 0

    def finish(self):
        while self.state.value == AWAITED:
            time.sleep(0)
        assert self.memory[4] == 0, self.client.receive()
        return self.results.tobytes()

    def by_socket(self, theta):
        reply = self.client.call("glm.grad", model=self.request["model"], theta=theta)
        return np.r_[reply["lp"], reply["grad"]].tobytes()
