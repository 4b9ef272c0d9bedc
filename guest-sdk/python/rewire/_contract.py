"""What the SDK needs of a host, as in wit/plugin.wit. The real host and the test kit both provide it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from ._errors import CacheError, ExpiredError
from ._request import Request

EventKind = Literal["create", "update", "delete", "generic"]


class ObjectHandle(Protocol):
    def api_version(self) -> str: ...
    def kind(self) -> str: ...
    def namespace(self) -> str | None: ...
    def name(self) -> str: ...
    def uid(self) -> str: ...
    def resource_version(self) -> str: ...
    def generation(self) -> int | None: ...
    def deleting(self) -> bool: ...
    def label(self, key: str) -> str | None: ...
    def annotation(self, key: str) -> str | None: ...
    def field(self, path: str) -> bytes | None: ...
    def strings(self, path: str) -> list[str]: ...


class EventHandle(Protocol):
    def kind(self) -> EventKind: ...
    def object(self) -> ObjectHandle: ...
    def old(self) -> ObjectHandle | None: ...
    def is_initial_list(self) -> bool: ...
    def is_resync(self) -> bool: ...
    def now(self) -> int: ...
    def changed(self, path: str) -> bool: ...
    def readers(self) -> list[Request]: ...


class Refusal(Exception):
    """Why a host does not answer a read: the error for the plugin, and any words of the host's own."""

    def __init__(self, error: type[CacheError], detail: str = "") -> None:
        self.error = error
        self.detail = detail


class CacheHandle(Protocol):
    """Both reads raise `Refusal`."""

    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> ObjectHandle | None: ...
    def find(
        self, api_version: str, kind: str, namespace: str | None, labels: str | None, fields: list[tuple[str, str]]
    ) -> Sequence[ObjectHandle]: ...


class Call:
    """One call from the host, as a `with` block.

    Handles are reached only through their call. The host numbers a later event as it did an earlier one, so a handle
    that is kept must never get to it.
    """

    __slots__ = ("_is_over",)

    def __enter__(self) -> "Call":
        self._is_over = False
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True

    def check(self, what: str) -> None:
        if self._is_over:
            raise ExpiredError(f"it used {what} after the call that gave it; keep the values that you need instead")


def text(value: object, what: str) -> str:
    """The bindings stop the whole instance, and say no line, when they get another type for a string."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {value!r}")
    return value
