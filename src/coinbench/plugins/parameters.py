"""Parameters as typed class attributes, which forecasters and scorers share."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, cast, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from coinbench.base.config import explain
from coinbench.base.errors import unknown


class Configurable:
    """A class attribute with a type and a default, such as `window: int = 30`, is a parameter."""

    def __init__(self, **params: Any) -> None:
        vars(self).update(checked_params(type(self), params))

    @classmethod
    def check_declarations(cls) -> None:
        """Raises ValueError if the class contradicts itself."""
        checked_params(cls, {})


def checked_params(owner: type[Configurable], given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter: the given values, checked against their types, and the defaults of the rest."""
    model = _parameter_model(cast(type, owner))
    for name in given:
        if name not in model.model_fields:
            raise ValueError(unknown("parameter", name, model.model_fields))
        if isinstance(given[name], bool) and type(model.model_fields[name].default) in (int, float):
            raise ValueError(f"{name}: should be a number, but is {given[name]}")
    try:
        return dict(model.model_validate(given))
    except ValidationError as error:
        raise ValueError(explain(error)) from None


@cache
def _parameter_model(owner: type) -> type[BaseModel]:
    # A subclass may repeat a declaration's type without ClassVar; it is still no parameter.
    declarations = {
        name
        for base in owner.__mro__
        if base.__module__.startswith("coinbench.")
        for name, hint in get_type_hints(base).items()
        if get_origin(hint) is ClassVar
    }
    fields: dict[str, Any] = {
        name: (hint, getattr(owner, name))
        for name, hint in get_type_hints(owner, include_extras=True).items()
        if hasattr(owner, name)
        and not (name.startswith("_") or name in declarations or ClassVar in (hint, get_origin(hint)))
    }
    settings = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, protected_namespaces=())
    return create_model(owner.__name__, __config__=settings, **fields)
