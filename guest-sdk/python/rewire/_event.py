"""The event that a predicate or a mapper is asked about."""

from datetime import datetime, timedelta, timezone

from ._cache import Cache
from ._contract import CacheHandle, Call, EventHandle, EventKind
from ._object import Object
from ._request import Request
from ._syntax import field_path

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Event:
    """One event. Nothing is fetched until it is asked for. After its call, each use raises `ExpiredError`."""

    __slots__ = ("_cache", "_call", "_handle", "_object")

    def __init__(self, call: Call, handle: EventHandle, cache: CacheHandle) -> None:
        self._call = call
        self._handle = handle
        self._cache = cache
        self._object: Object | None = None

    def _live(self) -> EventHandle:
        self._call.check("an event")
        return self._handle

    @property
    def kind(self) -> EventKind:
        """What happened: "create", "update", "delete" or "generic"."""
        return self._live().kind()

    @property
    def object(self) -> Object:
        """The new state; for a delete, the last known one."""
        handle = self._live()
        if self._object is None:
            self._object = Object(self._call, handle.object())
        return self._object

    @property
    def old(self) -> Object | None:
        """The previous state, on updates only."""
        old = self._live().old()
        return None if old is None else Object(self._call, old)

    @property
    def objects(self) -> list[Object]:
        """The new state, then the previous one if there is one. A mapper that follows a reference wants both."""
        old = self.old
        return [self.object] if old is None else [self.object, old]

    @property
    def is_initial_list(self) -> bool:
        """Whether this is a create that comes from the watch's first list."""
        return self._live().is_initial_list()

    @property
    def is_resync(self) -> bool:
        """Whether this is an update that the resync timer made, in which both states are the same."""
        return self._live().is_resync()

    @property
    def now(self) -> datetime:
        """When the host saw the event, in UTC. A replay gives the recorded time."""
        return EPOCH + timedelta(milliseconds=self._live().now())

    @property
    def cache(self) -> Cache:
        """The kinds that the watch's `reads` grants."""
        self._live()
        return Cache(self._call, self._cache, "watch")

    def changed(self, path: str) -> bool:
        """Whether an update changed the value at `path`; true for other events.

        Members compare in any order, and numbers by value. At `path` itself absent equals null, but not `{}` or `[]`.
        """
        return self._live().changed(field_path(path))

    def readers(self) -> list[Request]:
        """The keys whose reconciler has read, through the host, something that this event changes.

        The component must be built for the world `readers-mapper-plugin`.
        """
        return self._live().readers()
