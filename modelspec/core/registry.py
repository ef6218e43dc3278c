"""Components, and how a name or a dictionary becomes one.

A group is declared with `class Loss(Component, group="loss")`, and an option in it with
`class L1(Loss, kind="l1")`. The class is the schema: its fields are the option's settings.
"""

from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from modelspec.core.arrays import as_stored
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.notes import Note

ENTRY_POINT_GROUP = "modelspec.components"

_NO_EXTRAS: dict[str, Any] = {"__pydantic_extra__": None, "__pydantic_private__": None}

GROUPS: dict[str, dict[str, type["Component"]]] = {}


class Record(BaseModel):
    """Immutable, validated, plain data: settings, or what was learned from them."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def resolve(cls, value: Any, path: str = "") -> Self:
        """Build from a name or a dictionary. `path` is where a message says the value stood."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise ConfigError(_explain(error, value, path)) from None

    @classmethod
    def unknown_setting(cls, value: Any) -> list[str] | None:
        """The path of a key that its owner does not take, if there is one."""
        try:
            cls.model_validate(value)
        except ValidationError as error:
            unknown = (detail for detail in error.errors() if detail.get("ctx", {}).get("key"))
            return next((_path(detail, value) for detail in unknown), None)
        return None

    def but(self, **changes: Any) -> Self:
        """A copy with some fields replaced, unchecked."""
        own, copy = vars(self), object.__new__(type(self))
        fields = {name: own[name] for name in self.__pydantic_fields__} | changes
        # As `model_construct` does it, without its search for aliases and defaults.
        copy.__setstate__({"__dict__": fields, "__pydantic_fields_set__": set(fields)} | _NO_EXTRAS)
        return copy

    def as_dict(self) -> dict[str, Any]:
        """What `resolve` turns back into this record, without the fields marked `exclude`."""
        fields = type(self).__pydantic_fields__
        kind = {"kind": self.kind} if isinstance(self, Component) else {}
        return kind | {k: _as_json(value) for k, value in self._items() if not fields[k].exclude}

    def _items(self) -> list[tuple[str, Any]]:
        return [(name, getattr(self, name)) for name in type(self).__pydantic_fields__]

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(value, cls):
            return value
        if issubclass(cls, Component):
            if not hasattr(cls, "kind"):
                return _choose(cls.group, value)  # type: ignore[return-value]
            if isinstance(value, dict) and value.get("kind") == cls.kind:
                value = {key: item for key, item in value.items() if key != "kind"}
        if isinstance(value, dict):
            _check_keys(cls, value)
        return handler(value)


class Component(Record):
    """A record that is chosen by its `kind` among the options of its `group`."""

    group: ClassVar[str]
    kind: ClassVar[str]

    def __init_subclass__(cls, group: str = "", kind: str = "", **others: Any) -> None:
        super().__init_subclass__(**others)
        if group:
            cls.group = group
            GROUPS[group] = {}
        if kind:
            cls.kind = kind
            GROUPS[cls.group][kind] = cls


def options(group: str) -> dict[str, type[Any]]:
    """Every option of a group by its kind, those of installed plugins included."""
    load_plugins()
    return GROUPS[group]


@cache
def load_plugins() -> None:
    """Import the components that other packages declare, which registers them."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            raise ConfigError(f'The plugin "{entry.value}" failed to load: {error}') from error


def _choose(group: str, value: Any) -> Component:
    settings = {"kind": value} if isinstance(value, str) else value
    if not (hasattr(settings, "keys") and isinstance(settings.get("kind"), str)):
        raise _mistake(f'got {value!r}; give a name, or a dictionary with a "kind".')
    kind = settings["kind"]
    if kind not in GROUPS[group] and kind not in options(group):
        raise _mistake(f'no option "{kind}". {suggestion(kind, GROUPS[group])}')
    return GROUPS[group][kind].model_validate(dict(settings))


def _check_keys(owner: type[Record], settings: dict[Any, Any]) -> None:
    known = owner.__pydantic_fields__
    for key in settings:
        if key not in known:
            place, hint = "", suggestion(str(key), known)
            if issubclass(owner, Component):
                place = f" for {owner.group}={owner.kind}"
                takers = [k for k, c in GROUPS[owner.group].items() if key in c.__pydantic_fields__]
                hint += f" It is a setting of {owner.group}={' or '.join(takers)}." * bool(takers)
            raise _mistake(f"no such setting{place}. {hint}", key=str(key))


def _mistake(message: str, key: str = "") -> PydanticCustomError:
    return PydanticCustomError("mistake", "{message}", {"key": key, "message": message})


def _as_json(value: Any) -> Any:
    if isinstance(value, Record | Note):
        return value.as_dict()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, np.ndarray):
        return as_stored(value)
    return value.item() if isinstance(value, np.generic) else value


def _explain(error: ValidationError, root: Any, prefix: str) -> str:
    """One line for each bad setting: its path, what was given, and what is allowed."""
    by_path: dict[str, list[ErrorDetails]] = {}
    for detail in error.errors():
        by_path.setdefault(".".join(filter(None, [prefix, *_path(detail, root)])), []).append(
            detail
        )
    # A setting that may take several forms fails once for each: the deepest failure says most.
    deepest = [path for path in by_path if not any(p.startswith(f"{path}.") for p in by_path)]
    return "\n".join(f"{path}: {_reason(by_path[path])}".removeprefix(": ") for path in deepest)


def _path(detail: ErrorDetails, value: Any) -> list[str]:
    """The steps of an error's location that are the user's keys, not the names of types."""
    steps = []
    for step in detail["loc"]:
        is_index = isinstance(value, list | tuple) and isinstance(step, int)
        if is_index or (isinstance(value, dict) and step in value):
            value = value[step]
            steps.append(str(step))
    if detail["type"] == "missing":
        steps.append(str(detail["loc"][-1]))
    return [*steps, detail.get("ctx", {}).get("key", "")]


def _reason(details: list[ErrorDetails]) -> str:
    first = details[0]
    if first["type"] in ("mistake", "value_error"):
        return first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        return "this setting needs a value."
    allowed = dict.fromkeys(
        detail["msg"].removeprefix("Input should be ").split(", unable")[0].replace("valid ", "")
        for detail in details
    )
    if first["type"] in ("string_too_short", "string_too_long"):
        return f"got {first['input']!r}; {first['msg'].replace('String', 'the text')}."
    return f"got {first['input']!r}; it must be {', or '.join(allowed)}.".replace(
        " a int", " an int"
    )
