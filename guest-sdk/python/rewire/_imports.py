"""The real host, through the bindings that componentize-py makes. Only a component can import this."""

import logging
from collections.abc import Sequence
from typing import Any

from componentize_py_types import Err
from wit_world.imports import cache, log, types

from ._contract import EventKind, ObjectHandle, Refusal
from ._errors import CacheError, InvalidQueryError, KindMissingError, NotGrantedError, RewireError, UnavailableError
from ._request import Request

try:
    from wit_world.imports.readers import affected
except ImportError:

    def affected(event: types.Event) -> list[types.Request]:
        raise RewireError("event.readers() needs a component that is built with -w readers-mapper-plugin")


_KINDS: dict[types.EventKind, EventKind] = {
    types.EventKind.CREATE: "create",
    types.EventKind.UPDATE: "update",
    types.EventKind.DELETE: "delete",
    types.EventKind.GENERIC: "generic",
}
_ERRORS: dict[type, type[CacheError]] = {
    cache.Error_NotGranted: NotGrantedError,
    cache.Error_KindMissing: KindMissingError,
    cache.Error_Unavailable: UnavailableError,
    cache.Error_Invalid: InvalidQueryError,
}
_LEVELS = [
    (logging.ERROR, log.Level.ERROR),
    (logging.WARNING, log.Level.WARN),
    (logging.INFO, log.Level.INFO),
    (logging.DEBUG, log.Level.DEBUG),
]


class HostEvent:
    __slots__ = ("_event",)

    def __init__(self, event: types.Event) -> None:
        self._event = event

    def kind(self) -> EventKind:
        return _KINDS[self._event.kind()]

    def object(self) -> ObjectHandle:
        return self._event.object()

    def old(self) -> ObjectHandle | None:
        return self._event.old()

    def is_initial_list(self) -> bool:
        return self._event.is_initial_list()

    def is_resync(self) -> bool:
        return self._event.is_resync()

    def now(self) -> int:
        return self._event.now()

    def changed(self, path: str) -> bool:
        return self._event.changed(path)

    def readers(self) -> list[Request]:
        return [Request(reader.namespace, reader.name) for reader in affected(self._event)]


class HostCache:
    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> ObjectHandle | None:
        try:
            return cache.get(api_version, kind, namespace, name)
        except Err as error:
            raise _refusal(error.value) from None

    def find(
        self, api_version: str, kind: str, namespace: str | None, labels: str | None, fields: list[tuple[str, str]]
    ) -> Sequence[ObjectHandle]:
        try:
            return cache.find(api_version, kind, namespace, labels, fields)
        except Err as error:
            raise _refusal(error.value) from None


class HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = next((level for least, level in _LEVELS if record.levelno >= least), log.Level.TRACE)
        try:
            log.log(level, printable(self.format(record)))
        except Exception:
            self.handleError(record)


def printable(message: str) -> str:
    """A lone surrogate is no UTF-8, and would stop the instance."""
    return message.encode(errors="replace").decode()


def _refusal(error: Any) -> Refusal:
    return Refusal(_ERRORS.get(type(error), CacheError), getattr(error, "value", ""))
