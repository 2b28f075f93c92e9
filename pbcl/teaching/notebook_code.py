"""Telling whether a notebook's function would still do what it did, from one kernel to the next."""

import dis
import hashlib
import inspect
import io
import pickle
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from pbcl.errors import InputError

NOTEBOOK = "__main__"
PYTHONS_OWN = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def digest(*values: Any) -> str:
    """It covers the notebook's functions and classes, and all that they use, but no comments."""
    stream = io.BytesIO()
    try:
        _Describer(stream).dump(values)
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise InputError(
            f"Cannot tell whether the training code has changed ({error}). "
            "Make that object inside the function that uses it."
        ) from None
    return hashlib.sha256(stream.getvalue()).hexdigest()[:12]


class _Describer(pickle.Pickler):
    """Pickle would write only a function's name, and a tensor's place in memory."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self.fast = True  # so that equal values are written alike, shared or not
        self.seen: list[Any] = []

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, torch.Tensor):
            return [value.tolist()]
        if isinstance(value, set | frozenset):
            return sorted(map(digest, value))
        if isinstance(value, property):
            return [value.fget]
        value = inspect.unwrap(value) if callable(value) else value
        if not isinstance(value, FunctionType | type):
            return None
        if value.__module__ != NOTEBOOK or value in self.seen:
            return f"{value.__module__}.{value.__qualname__}"
        self.seen.append(value)
        if isinstance(value, type):
            members = {name: one for name, one in vars(value).items() if name not in PYTHONS_OWN}
            return value.__bases__, members
        used = {name: value.__globals__.get(name) for name in _global_names(value.__code__)}
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, used


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):  # a function within the function
            yield from _global_names(instruction.argval)
