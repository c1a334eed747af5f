"""Calls of the C API, with its handles, errors and named values. ctypes releases the GIL for each call."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PREFIX = Path(__file__).parent / "native"
COMMAND = _PREFIX / "bin" / "tessera"
_library = ctypes.CDLL(str(next(_PREFIX.glob("lib/libtessera.so*"))))
for _name in "error", "version", "name_at":
    getattr(_library, "tessera_" + _name).restype = ctypes.c_char_p


class Error(Exception):
    """The base of what Tessera raises."""


class InputError(Error, np.linalg.LinAlgError, ValueError):
    """An argument is not valid. It is also NumPy's LinAlgError, and a ValueError."""


class OutOfMemoryError(Error, MemoryError):
    """The job needs more memory than the runtime may use."""


class _FromProgress(threading.local):
    """What a progress callback has raised on this thread, for the call that it has stopped to raise."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []


_from_progress = _FromProgress()


def call(name: str, *arguments: object) -> None:
    """Python's integers are passed as C's int, so wider ones have to come as ctypes objects."""
    status = getattr(_library, "tessera_" + name)(*arguments)
    del arguments  # A traceback would keep the runtime alive through them.
    if _from_progress.errors:
        _library.tessera_stop_obey(None)
        raise _from_progress.errors.pop()
    if status != 0:
        kind = {1: InputError, 2: OutOfMemoryError}.get(status, Error)
        raise kind(_library.tessera_error().decode(errors="replace"))


def version() -> str:
    return str(_library.tessera_version().decode())


def encoded(text: "str | os.PathLike[str]") -> bytes:
    result = os.fsencode(text)
    if b"\0" in result:
        raise InputError(f"{text!r} has a null character")
    return result


class Handle:
    """Owns one of the C API's objects, and is passed to calls as it is."""

    def __init__(self, address: "int | None" = None, keeps: object = None) -> None:
        self._as_parameter_ = ctypes.c_void_p(address)
        self._free = _library.tessera_free  # Globals may be gone when it is needed.
        self.keeps = keeps

    @property
    def place(self) -> object:
        """Where a call writes the new handle."""
        return ctypes.byref(self._as_parameter_)

    def __del__(self) -> None:
        self._free(self._as_parameter_)

    def __reduce__(self) -> str:
        raise TypeError("Tessera's objects cannot be copied or pickled")


_Progress = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_double, ctypes.c_void_p)


def _as_callback(progress: Callable[[str, float], object]) -> object:
    def tell(phase: bytes, share: float, _: object) -> None:
        try:
            progress(phase.decode(), share)
        except BaseException as error:
            stop = Handle()
            call("stop_create", stop.place)
            call("stop_request", stop)
            call("stop_obey", stop)
            _from_progress.errors.append(error)

    return _Progress(tell)


def as_numbers(values: Any) -> NDArray[Any]:
    """As numpy.asarray, which makes objects of a pandas table with mixed or nullable columns."""
    array = np.asarray(values)
    if array.dtype != object or not hasattr(values, "to_numpy"):
        return array
    kinds = {dtype.kind for dtype in (values.dtypes if array.ndim == 2 else [values.dtype])}
    if not kinds <= set("biufc"):
        return array
    return np.asarray(values.to_numpy(dtype=complex if "c" in kinds else float, na_value=np.nan))


def to_values(options: Mapping[str, Any]) -> "Handle | None":
    """None stands for an option's default."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return None
    values = Handle()
    call("values_create", values.place)
    for name, value in given.items():
        if name == "progress":
            values.keeps = _as_callback(value)
            call("set_progress", values, values.keeps, None)
        elif isinstance(value, (str, os.PathLike)):
            call("set_text", values, encoded(name), encoded(value))
        else:
            numbers = as_numbers(value)
            if numbers.dtype.kind not in "biuf" or numbers.size != max(numbers.shape, default=1):
                raise InputError(f"'{name}' is not a text, a real number or a list of real numbers")
            numbers = np.ascontiguousarray(numbers, np.float64)
            call("set_list", values, encoded(name), numbers.ctypes, ctypes.c_int64(numbers.size))
    return values


def number_in(values: Handle, name: bytes) -> float:
    number = ctypes.c_double()
    call("get_number", values, name, ctypes.byref(number))
    return number.value


_FLAGS = {
    "built_with_cuda", "calibrated", "converged", "rank_is_doubtful", "row_sizes_hide_rank", "transposed"
}
_REALS = ("cost", "fill", "flops", "norm", "optimality", "seconds", "tolerance")
_LISTS = {
    **dict.fromkeys(("active", "dependent_columns", "planned_bytes_by_rank", "r_entries_by_rank"), "int64"),
    **dict.fromkeys(("gradient", "predicted_seconds_by_rank"), "float64"),
}


def from_values(values: "Handle | ctypes.c_void_p") -> dict[str, Any]:
    found: dict[str, Any] = {}
    while key := _library.tessera_name_at(values, ctypes.c_int64(len(found))):
        name = key.decode()
        text, numbers, count = ctypes.c_char_p(), ctypes.POINTER(ctypes.c_double)(), ctypes.c_int64()
        if _library.tessera_get_text(values, key, ctypes.byref(text)) == 0:
            found[name] = os.fsdecode(text.value or b"")
            continue
        call("get_list", values, key, ctypes.byref(numbers), ctypes.byref(count))
        if name in _LISTS:
            found[name] = np.array(numbers[: count.value], _LISTS[name])
        else:
            found[name] = (bool if name in _FLAGS else float if name.endswith(_REALS) else int)(numbers[0])
    return found
