"""The things that a plugin can be."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar

from ._cache import Cache, Grants
from ._desired import Desired
from ._event import Event
from ._object import Object
from ._request import Request


class Read:
    """A kind that a plugin reads from the cache, and the paths at which it looks there."""

    def __init__(self, api_version: str, kind: str, *paths: str) -> None:
        self.api_version = api_version
        self.kind = kind
        self.paths = paths


class Plugin:
    """What every role has. The fields of a subclass are its settings, and its docstring is its purpose."""

    looks_at: ClassVar[Sequence[str]] = ()
    """Paths of the watched object, or of a reconciler's parent. `rewire check` warns if a configuration removes one."""

    reads: ClassVar[Sequence[Read]] = ()
    """A configuration that does not grant each of these kinds is rejected."""

    def validate(self, grants: Grants) -> None:
        """Checks the settings, and any grant that depends on them. An exception rejects the configuration."""

    def describe(self) -> dict[str, Any]:
        """More for `rewire check`, such as `{"delays": True}`. wit/plugin.wit lists the members."""
        return {}


class Predicate(Plugin, ABC):
    """Decides whether an event goes on to the mapper."""

    @abstractmethod
    def filter(self, event: Event) -> bool:
        """Whether the event passes. An exception is reported, and lets the event through."""


class Mapper(Plugin, ABC):
    """Turns an event into keys to reconcile."""

    @abstractmethod
    def requests(self, event: Event) -> Iterable[Request]:
        """Returns or yields the keys to wake; the host drops duplicates. An exception is reported and retried."""


class Reconciler(Plugin, ABC):
    """Says what should exist for one object. The host makes the writes."""

    @abstractmethod
    def reconcile(self, parent: Object, cache: Cache, now: datetime) -> Desired:
        """`parent` is of the controller's `for` kind, and is not being deleted. `now` is in UTC.

        The host calls again when a field that was read changes. After an exception nothing is written, and the host
        retries unless it is a `TerminalError`.
        """
