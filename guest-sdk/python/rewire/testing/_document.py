"""The contract's `object`, over a dict."""

import json
import re
from collections.abc import Mapping
from typing import Any

_INDEX = re.compile(r"0|[1-9][0-9]*")


class Document:
    def __init__(self, value: Mapping[str, Any]) -> None:
        # A copy, so that a test may go on to edit its dict.
        self._value = json.loads(json.dumps(dict(value)))

    def api_version(self) -> str:
        return self._text("/apiVersion") or ""

    def kind(self) -> str:
        return self._text("/kind") or ""

    def namespace(self) -> str | None:
        return self._text("/metadata/namespace") or None

    def name(self) -> str:
        return self._text("/metadata/name") or ""

    def uid(self) -> str:
        return self._text("/metadata/uid") or ""

    def resource_version(self) -> str:
        return self._text("/metadata/resourceVersion") or ""

    def generation(self) -> int | None:
        generation = self._at("/metadata/generation")
        return generation if type(generation) is int else None

    def deleting(self) -> bool:
        return self._at("/metadata/deletionTimestamp") is not None

    def label(self, key: str) -> str | None:
        return _member(self._at("/metadata/labels"), key)

    def annotation(self, key: str) -> str | None:
        return _member(self._at("/metadata/annotations"), key)

    def field(self, path: str) -> bytes | None:
        return next((json.dumps(value).encode() for value in self._select(path)), None)

    def strings(self, path: str) -> list[str]:
        return [value for value in self._select(path) if isinstance(value, str)]

    def differs(self, other: "Document", path: str) -> bool:
        return not _same(self._at(path), other._at(path))

    def _text(self, path: str) -> str | None:
        return next(iter(self.strings(path)), None)

    def _at(self, path: str) -> Any:
        return next(iter(self._select(path)), None)

    def _select(self, path: str) -> list[Any]:
        values = [self._value]
        for segment in path.split("/")[1:]:
            values = [child for value in values for child in _children(value, segment)]
        return values


def _member(members: Any, key: str) -> str | None:
    value = members.get(key) if isinstance(members, dict) else None
    return value if isinstance(value, str) else None


def _children(value: Any, segment: str) -> list[Any]:
    if isinstance(value, dict):
        name = segment.replace("~1", "/").replace("~0", "~")
        return [child for key, child in value.items() if name in (key, "*")]
    if isinstance(value, list) and segment == "*":
        return value
    if isinstance(value, list) and _INDEX.fullmatch(segment):
        return value[int(segment) : int(segment) + 1]
    return []


def _same(a: Any, b: Any) -> bool:
    """As `==`, but true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)
