"""The contract's `event`, built by a test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from .._contract import EventKind
from .._event import EPOCH
from .._request import Request
from ._document import Document


@dataclass(frozen=True)
class FakeEvent:
    """An event to put through a plugin. `create`, `update` and their kin make one."""

    _kind: EventKind
    _object: Document
    _old: Document | None = None
    _is_initial_list: bool = False
    _is_resync: bool = False
    _now: int = 0
    _readers: tuple[Request, ...] = ()

    def at(self, now: datetime) -> "FakeEvent":
        """The same event, seen at this time, which has a time zone. The default is the Unix epoch."""
        return replace(self, _now=unix_milliseconds(now))

    def read_by(self, *readers: Request) -> "FakeEvent":
        """The same event, for which `event.readers()` gives these. By default it gives nothing."""
        return replace(self, _readers=readers)


class Delivery:
    """A `FakeEvent` as a host hands it over."""

    def __init__(self, event: FakeEvent) -> None:
        if not isinstance(event, FakeEvent):
            raise TypeError(f"expected an event such as create(obj) or update(old, new), not {event!r}")
        self._event = event

    def kind(self) -> EventKind:
        return self._event._kind

    def object(self) -> Document:
        return self._event._object

    def old(self) -> Document | None:
        return self._event._old

    def is_initial_list(self) -> bool:
        return self._event._is_initial_list

    def is_resync(self) -> bool:
        return self._event._is_resync

    def now(self) -> int:
        return self._event._now

    def changed(self, path: str) -> bool:
        old = self.old()
        return old is None or self.object().differs(old, path)

    def readers(self) -> list[Request]:
        return list(self._event._readers)


def unix_milliseconds(time: datetime) -> int:
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone")
    return (time - EPOCH) // timedelta(milliseconds=1)


def create(obj: Mapping[str, Any]) -> FakeEvent:
    """A live create."""
    return FakeEvent("create", Document(obj))


def initial_list(obj: Mapping[str, Any]) -> FakeEvent:
    """A create that comes from the watch's first list."""
    return replace(create(obj), _is_initial_list=True)


def update(old: Mapping[str, Any], new: Mapping[str, Any]) -> FakeEvent:
    """An update from one state to another."""
    return FakeEvent("update", Document(new), Document(old))


def resync(obj: Mapping[str, Any]) -> FakeEvent:
    """An update that the resync timer made."""
    return replace(update(obj, obj), _is_resync=True)


def delete(obj: Mapping[str, Any]) -> FakeEvent:
    """A delete, with the last known state."""
    return FakeEvent("delete", Document(obj))


def generic(obj: Mapping[str, Any]) -> FakeEvent:
    """An event that someone triggered."""
    return FakeEvent("generic", Document(obj))
