"""Undoes what a plugin keeps outside its instance, so that nothing seen in one call reaches the next."""

import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from random import Random
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from coinbench.plugins import local_code

# From a module's variables to a container, or to an object and then its containers.
DEPTH = 4

Undo = Callable[[], object]


@contextmanager
def state_restored(plugin: type) -> Iterator[list[Any]]:
    """Covers the variables, class attributes, closures and default arguments of its modules and of all local ones.

    `functools.cache` is left alone: it answers only for equal arguments, so it is the place for costly things.
    Gives the random generators that it finds there.
    """
    bases = [base for base in plugin.__mro__[:-1] if not base.__module__.startswith("coinbench.")]
    loaded = {name: sys.modules[name] for name in local_code.current() if name in sys.modules}
    walk = _Walk({base.__module__ for base in bases} | loaded.keys())
    for root in [*map(vars, loaded.values()), *bases]:
        walk.visit(root, DEPTH)
    try:
        yield walk.generators
    finally:
        for undo in walk.undos:
            undo()
        for name in local_code.current().keys() - loaded.keys():
            sys.modules.pop(name, None)


class _Walk:
    def __init__(self, modules: set[str]) -> None:
        self.modules, self.seen, self.undos = modules, set[int](), list[Undo]()
        self.generators: list[Any] = []

    def visit(self, value: Any, depth: int) -> None:
        if depth == 0 or id(value) in self.seen or isinstance(value, ModuleType | str | int | float):
            return
        self.seen.add(id(value))
        is_own_code = isinstance(value, type | FunctionType) and value.__module__ in self.modules
        for child in self._children(value) if is_own_code or not isinstance(value, type | FunctionType) else ():
            self.visit(child, DEPTH if is_own_code else depth - 1)

    def _children(self, value: Any) -> list[Any]:
        """Notes how to put the value back as it is now, and returns what it holds."""
        if isinstance(value, type):
            self.undos.append(partial(_restore_class, value, dict(vars(value))))
            return [getattr(member, "__func__", member) for name, member in vars(value).items() if name[-2:] != "__"]
        if isinstance(value, FunctionType):
            captured = [*(value.__closure__ or ()), *(value.__defaults__ or ()), value.__kwdefaults__]
            return [value.__globals__, vars(value), *captured]
        if isinstance(value, dict):
            self.undos.append(partial(_restore_dict, value, dict(value)))
            return [child for key, child in value.items() if not (isinstance(key, str) and key.startswith("__"))]
        if isinstance(value, np.random.Generator | np.random.RandomState | Random):
            self.generators.append(value)
        if isinstance(value, list | set | deque):
            self.undos.append(partial(_restore_items, value, list(value)))
        elif isinstance(value, np.random.Generator):
            self.undos.append(partial(setattr, value.bit_generator, "state", value.bit_generator.state))
        elif isinstance(value, np.random.RandomState):
            self.undos.append(partial(value.set_state, value.get_state()))
        elif isinstance(value, Random):
            self.undos.append(partial(value.setstate, value.getstate()))
        elif isinstance(value, CellType):
            with suppress(ValueError):
                self.undos.append(partial(setattr, value, "cell_contents", value.cell_contents))
                return [value.cell_contents]
        elif type(value).__module__ in self.modules or type(value).__module__.partition(".")[0] in ("types", "sklearn"):
            return [getattr(value, "__dict__", None)]
        return []


def _restore_class(owner: type, saved: dict[str, Any]) -> None:
    for name in vars(owner).keys() - saved.keys():
        delattr(owner, name)
    for name, value in saved.items():
        if vars(owner).get(name) is not value and name[-2:] != "__":
            setattr(owner, name, value)


def _restore_dict(values: dict[Any, Any], saved: dict[Any, Any]) -> None:
    # A package's namespace gains its submodules as they are imported, and must keep them.
    for key in [key for key in values.keys() - saved.keys() if not isinstance(values[key], ModuleType)]:
        del values[key]
    values.update(saved)


def _restore_items(items: Any, saved: list[Any]) -> None:
    if len(items) != len(saved) or not all(map(operator.is_, items, saved)):
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(saved)
