"""The handle to a resident matrix."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidError
from ._pool import Pool
from ._transfer import download
from ._wire import Array


class Matrix:
    """A matrix that the daemon holds, from `Client.put` or `Client.matrix`.

    It serves as an operand, and `np.asarray` fetches it. It stands for its name: once that is
    replaced it reaches the new matrix, though `shape` and `dtype` still describe the old one.
    """

    def __init__(self, pool: Pool, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._pool = pool
        self.name = name
        self.shape = shape
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"<clmath.Matrix {self.name!r}: {self.dtype}, shape {self.shape}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InvalidError(f"the matrix {self.name!r} is on the device, and has to be copied")
        return np.asarray(download(self._pool, self.name), dtype)


def name_of(matrix: Matrix | str, pool: Pool) -> str:
    """The name under which the pool's daemon knows it."""
    if not isinstance(matrix, Matrix):
        return matrix
    if matrix._pool.path != pool.path:
        raise InvalidError(
            f"the matrix {matrix.name!r} is at {matrix._pool.path}, and this client at {pool.path}"
        )
    return matrix.name
