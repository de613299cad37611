"""Log densities and gradients from the data that clmathd holds.

with clmath.connect() as client:
    model = client.bind("bernoulli_logit", x=x, y=y)
    lp, grad = model.grad(model.pack(alpha=0, beta=0))
"""

from . import linalg
from ._binding import Block
from ._blocks import Factor
from ._client import Client, connect
from ._definition import Group, Predictor
from ._errors import (
    BusyError,
    ConnectionError,
    DataError,
    DeniedError,
    DeviceError,
    DomainError,
    Error,
    ExistsError,
    InvalidError,
    LimitError,
    NoMemoryError,
    NotFoundError,
    ProtocolError,
    ShapeError,
    TimeoutError,
)
from ._expression import Expression, Matrix, parameter
from ._model import Model
from ._program import Program

__version__ = "0.1.0"

__all__ = [
    "Block",
    "BusyError",
    "Client",
    "ConnectionError",
    "DataError",
    "DeniedError",
    "DeviceError",
    "DomainError",
    "Error",
    "ExistsError",
    "Expression",
    "Factor",
    "Group",
    "InvalidError",
    "LimitError",
    "Matrix",
    "Model",
    "NoMemoryError",
    "NotFoundError",
    "Predictor",
    "Program",
    "ProtocolError",
    "ShapeError",
    "TimeoutError",
    "connect",
    "linalg",
    "parameter",
]
