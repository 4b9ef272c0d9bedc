"""Makes a dataclass from settings, and a JSON Schema from a dataclass. Both follow the types of its fields."""

import json
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from datetime import timedelta
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin, get_type_hints

from . import _syntax
from ._errors import SettingsError

FieldPath = NewType("FieldPath", str)
"""A setting that is a path to one value, such as `/spec/replicas`."""
WildPath = NewType("WildPath", str)
"""A setting that is a path that may hold `*`, such as `/spec/secrets/*/name`."""
LabelSelector = NewType("LabelSelector", str)
"""A setting that is a selector in kubectl's syntax, such as `tier in (web,api)`."""

_NOUNS = {
    "string": "a string",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "array": "a list",
    "object": "a map",
    "null": "null",
}
_JSON_TYPES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    NoneType: "null",
}


@dataclass
class Shape:
    """What a type accepts. `build` takes a value of one of the schema's types, and its place in the settings."""

    schema: dict[str, Any]
    build: Callable[[Any, str], Any] = lambda value, _: value

    def types(self) -> list[str]:
        if "anyOf" in self.schema:
            return [name for choice in self.schema["anyOf"] for name in Shape(choice).types()]
        return [self.schema["type"]] if "type" in self.schema else list(_NOUNS)

    def takes(self, value: Any) -> bool:
        name = _JSON_TYPES[type(value)]
        return name in self.types() or (name == "integer" and "number" in self.types())

    def decode(self, value: Any, place: str) -> Any:
        if not self.takes(value):
            wanted = " or ".join(dict.fromkeys(_NOUNS[name] for name in self.types()))
            raise _error(place, f"expected {wanted}, not {_shown(value)}")
        try:
            return self.build(value, place)
        except ValueError as error:
            raise _error(place, str(error)) from error


def shape_of(hint: Any, name: str, outer: tuple[type, ...] = ()) -> Shape:
    """`name` is the field that has this type, and `outer` holds the dataclasses around it."""
    origin = get_origin(hint) or hint
    arguments = get_args(hint)
    if hint is Any:
        return Shape({})
    if origin is Annotated:
        inner = shape_of(arguments[0], name, outer)
        note = " ".join(note for note in arguments[1:] if isinstance(note, str))
        return Shape(inner.schema | {"description": note}, inner.build) if note else inner
    if origin in (Union, UnionType):
        return _union([shape_of(choice, name, outer) for choice in arguments])
    if origin is Literal:
        return _literal(arguments)
    if origin is list:
        return _list(shape_of(arguments[0] if arguments else Any, name, outer))
    if origin is dict and arguments[:1] in ((), (str,)):
        return _map(shape_of(arguments[1] if arguments else Any, name, outer))
    if hint in _PARSERS:
        return Shape({"type": "string"}, lambda value, _: _PARSERS[hint](value))
    if hint in _JSON_TYPES:
        return Shape({"type": _JSON_TYPES[hint]})
    if isinstance(hint, type) and is_dataclass(hint) and hint not in outer:
        return _record(hint, (*outer, hint))
    raise TypeError(f"the setting {name} cannot have the type {hint!r}; use Any, and check it in validate")


def _selector(written: str) -> str:
    _syntax.selector(written)
    return written


_PARSERS: dict[Any, Callable[[str], Any]] = {
    timedelta: _syntax.duration,
    FieldPath: _syntax.field_path,
    WildPath: _syntax.wild_path,
    LabelSelector: _selector,
}


def _union(choices: list[Shape]) -> Shape:
    def build(value: Any, place: str) -> Any:
        errors = []
        for choice in choices:
            if choice.takes(value):
                try:
                    return choice.decode(value, place)
                except SettingsError as error:
                    errors.append(error)
        raise errors[0]

    return Shape({"anyOf": [choice.schema for choice in choices]}, build)


def _literal(allowed: tuple[Any, ...]) -> Shape:
    def build(value: Any, _: str) -> Any:
        if not any(value == choice and type(value) is type(choice) for choice in allowed):
            raise ValueError(f"expected {' or '.join(map(_shown, allowed))}, not {_shown(value)}")
        return value

    return Shape({"enum": list(allowed)}, build)


def _list(item: Shape) -> Shape:
    return Shape(
        {"type": "array", "items": item.schema},
        lambda values, place: [item.decode(value, f"{place}/{index}") for index, value in enumerate(values)],
    )


def _map(member: Shape) -> Shape:
    return Shape(
        {"type": "object", "additionalProperties": member.schema},
        lambda values, place: {key: member.decode(value, f"{place}/{key}") for key, value in values.items()},
    )


def _record(record: type, outer: tuple[type, ...]) -> Shape:
    hints = get_type_hints(record, include_extras=True)
    settable = [field for field in fields(record) if field.init]
    shapes = {field.name: shape_of(hints[field.name], field.name, outer) for field in settable}
    required = [field.name for field in settable if field.default is MISSING and field.default_factory is MISSING]

    def build(values: dict[str, Any], place: str) -> Any:
        for key in values:
            if key not in shapes:
                raise _error(f"{place}/{key}", f"there is no such setting; {_hint(key, list(shapes))}")
        for key in required:
            if key not in values:
                raise _error(f"{place}/{key}", "it is required")
        return record(**{key: shapes[key].decode(value, f"{place}/{key}") for key, value in values.items()})

    properties = {key: shape.schema for key, shape in shapes.items()}
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Shape(schema, build)


def _hint(key: str, known: list[str]) -> str:
    if close := get_close_matches(key, known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"the settings are: {', '.join(known)}" if known else "it takes none"


def _shown(value: Any) -> str:
    return _NOUNS[_JSON_TYPES[type(value)]] if isinstance(value, list | dict) else json.dumps(value, ensure_ascii=False)


def _error(place: str, problem: str) -> SettingsError:
    return SettingsError(f"setting {place[1:]}: {problem}" if place else f"settings: {problem}")
