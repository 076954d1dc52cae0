"""Options that several commands share, declared once as a dataclass."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each dataclass parameter spread into an option for each of its fields."""
    parameters: list[Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def spread(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    named = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    spread.__dict__["__signature__"] = Signature(named)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return spread
