"""Reads the frames and series of pandas and polars, and imports neither."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._wire import Array

# An object of a library that may not be installed.
Foreign: TypeAlias = Any


class Column(NamedTuple):
    name: object  # None if it has none
    values: Array  # for a categorical, its codes, from 1
    missing: int | None  # the first row without a value, from 0
    categories: int | None = None
    is_ordered: bool = False


def _library(value: object) -> str | None:
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next(iter(roots & {"pandas", "polars"}), None)


def _first(flags: Array) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _from_pandas(series: Foreign) -> Column:
    name, missing = getattr(series, "name", None), _first(np.asarray(series.isna()))
    if series.dtype.name != "category":
        return Column(name, series.to_numpy(), missing)
    factor = series.array if hasattr(series, "array") else series
    codes = factor.codes.astype(np.int32) + 1
    return Column(name, codes, missing, len(factor.categories), bool(factor.ordered))


def _from_polars(series: Foreign) -> Column:
    name, kind = series.name or None, type(series.dtype).__name__
    present = series.fill_nan(None) if series.dtype.is_float() else series
    missing = _first(present.is_null().to_numpy()) if present.null_count() else None
    if kind == "Enum":
        codes = series.to_physical().fill_null(0).to_numpy().astype(np.int32) + 1
        return Column(name, codes, missing, len(series.dtype.categories), is_ordered=True)
    if kind == "Categorical":
        # Its own codes depend on what else the process has read, so number the sorted labels.
        codes = series.cast(str).rank("dense").fill_null(0).to_numpy()
        return Column(name, codes, missing, series.n_unique())
    if kind in ("Int128", "UInt128"):  # NumPy has no such type
        return Column(name, np.array(series.to_list(), dtype=object), missing)
    return Column(name, series.to_numpy(), missing)


def series_column(value: Foreign) -> Column | None:
    """None unless it is a series."""
    library = _library(value)
    if not library or not hasattr(value, "dtype") or len(value.shape) != 1:
        return None
    return _from_pandas(value) if library == "pandas" else _from_polars(value)


def frame_columns(value: Foreign) -> tuple[list[Column], int] | None:
    """Its columns and how many rows it has; None unless it is a frame."""
    library = _library(value)
    if library == "pandas" and hasattr(type(value), "columns"):
        return [_from_pandas(series) for _, series in value.items()], len(value)
    if library == "polars" and hasattr(value, "get_columns"):
        return [_from_polars(series) for series in value.get_columns()], len(value)
    return None
