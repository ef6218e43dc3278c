"""What the components say of a setting, before any option is chosen: which types it may hold."""

from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from modelspec.app.job import Job
from modelspec.core.registry import Component, Record, options

Types = list[Any]
"""All that a setting may hold, under any option. A setting that none takes has no types."""

_origin: Callable[[Any], Any] = get_origin


def locate(setting: str) -> tuple[list[str], Types]:
    """A setting's path as keys, and its types. The name of a column is one key, dots and all."""
    types, keys, rest = [Job], list[str](), setting
    while rest:
        key, _, after = rest.partition(".")
        if _entries(types) and not any(_is_record(t) or _entries([t]) for t in _entries(types)):
            key, after = rest, ""
        types, keys, rest = within(types, key), [*keys, key], after
    return keys, types


def within(types: Types, key: str) -> Types:
    """The types of a record's field, or of a dictionary's entry."""
    fields = [t.model_fields[key] for t in types if _is_record(t) and key in t.model_fields]
    return _entries(types) + _alternatives(*(field.annotation for field in fields))


def items(types: Types) -> Types:
    """The types of a list's items."""
    return _alternatives(*(get_args(t)[0] for t in types if _origin(t) in (list, tuple)))


def is_text(types: Types) -> bool:
    """Whether `2020` is meant as text."""
    return str in types and not (int in types or float in types)


def takes_true(types: Types) -> bool:
    return any(_origin(t) is Literal and True in get_args(t) for t in types)


def _entries(types: Types) -> Types:
    return _alternatives(*(get_args(t)[1] for t in types if _origin(t) is dict))


def _is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Record)


def _alternatives(*annotations: Any) -> Types:
    found = []
    for annotation in annotations:
        if _origin(annotation) is Annotated:
            found += _alternatives(get_args(annotation)[0])
        elif _origin(annotation) in (Union, UnionType):
            found += _alternatives(*get_args(annotation))
        elif _is_record(annotation) and issubclass(annotation, Component):
            found += options(annotation.group).values()
        elif annotation is not NoneType:
            found.append(annotation)
    return found
