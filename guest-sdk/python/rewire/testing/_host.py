"""Loads a plugin, and calls it as the host would."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from .. import _calls
from .._desired import Desired, decode
from .._errors import CacheError
from .._event import EPOCH
from .._plugin import Mapper, Plugin, Predicate, Reconciler
from .._request import Request, is_key, milliseconds
from ._cache import CachedKind, FakeCache
from ._document import Document
from ._events import Delivery, FakeEvent, unix_milliseconds

_YEAR = timedelta(days=365)
# The most bytes in a namespace and a name together.
_MAX_KEY = 4096
_LOW_PRIORITY = -100


class Host:
    """What a plugin runs in: the `reads` of its watch or controller, and the cached objects. A new one grants nothing.

    A plugin that is loaded already sees later changes.
    """

    def __init__(self) -> None:
        self._kinds: defaultdict[tuple[str, str], CachedKind] = defaultdict(CachedKind)

    def grant(self, api_version: str, kind: str, *, namespaces: Sequence[str] = ()) -> "Host":
        """Grants a kind in these namespaces, or in all."""
        if isinstance(namespaces, str):
            raise TypeError(f"namespaces must be a list such as [{namespaces!r}]")
        cached = self._kinds[api_version, kind]
        cached.is_granted = True
        cached.namespaces = tuple(namespaces)
        return self

    def add(self, *objects: Mapping[str, Any]) -> "Host":
        """Caches each object, in place of any of its kind and key. Reading it takes a grant.

        A kind none of whose objects has a namespace counts as cluster-scoped, so a read of it ignores the namespace.
        """
        for obj in objects:
            document = Document(obj)
            if not (document.api_version() and document.kind() and document.name()):
                raise ValueError(f"a cached object needs apiVersion, kind and metadata.name: {obj!r}")
            cached = self._kinds[document.api_version(), document.kind()]
            cached.objects[document.namespace() or "", document.name()] = document
        return self

    def failing(self, api_version: str, kind: str, error: type[CacheError]) -> "Host":
        """Makes every granted read of a kind raise this error."""
        self._kinds[api_version, kind].failure = error
        return self

    def load(self, plugin: type[Plugin], settings: Mapping[str, Any] | None = None) -> "Loaded":
        """Configures a plugin, with settings as in rewire.yaml. It raises what would reject the configuration."""
        written = json.loads(json.dumps({} if settings is None else settings))
        configured = _calls.configure(plugin, written, FakeCache(self._kinds, is_synced=False))
        return Loaded(configured, FakeCache(self._kinds, is_synced=True))


class Loaded:
    """A plugin that `Host.load` has configured. What the plugin raises reaches the test."""

    def __init__(self, plugin: Plugin, cache: FakeCache) -> None:
        self._plugin = plugin
        self._cache = cache

    def filter(self, event: FakeEvent) -> bool:
        """Whether the event passes."""
        if not isinstance(self._plugin, Predicate):
            raise TypeError(f"{type(self._plugin).__name__} is not a Predicate")
        return _calls.filter_event(self._plugin, Delivery(event), self._cache)

    def requests(self, event: FakeEvent) -> list[Request]:
        """The requests as the host takes them, sorted by key. One that cannot be a key raises ValueError.

        Requests for one key become one, with the shortest delay and the highest priority.
        """
        if not isinstance(self._plugin, Mapper):
            raise TypeError(f"{type(self._plugin).__name__} is not a Mapper")
        delivery = Delivery(event)
        own = _LOW_PRIORITY if delivery.is_initial_list() or delivery.is_resync() else 0
        merged: dict[tuple[str, str], Request] = {}
        for request in map(_admit, _calls.map_event(self._plugin, delivery, self._cache)):
            key = (request.namespace or "", request.name)
            kept = merged.get(key, request)
            priority = max(kept.priority, request.priority, key=lambda given: own if given is None else given)
            merged[key] = replace(kept, after=min(kept.after, request.after), priority=priority)
        return [merged[key] for key in sorted(merged)]

    def keys(self, event: FakeEvent) -> list[str]:
        """The keys of `requests`, as `namespace/name` or `name`."""
        return [str(request) for request in self.requests(event)]

    def reconcile(self, parent: Mapping[str, Any], *, now: datetime = EPOCH) -> Desired:
        """What a reconciler wants for this parent, as the host gets it: plain JSON values.

        As in the host, a parent that is being deleted gives `Desired()` with no call. Whether the controller may write
        these children is for `rewire plan` to check.
        """
        if not isinstance(self._plugin, Reconciler):
            raise TypeError(f"{type(self._plugin).__name__} is not a Reconciler")
        document = Document(parent)
        if document.deleting():
            return Desired()
        return decode(_calls.reconcile(self._plugin, document, self._cache, unix_milliseconds(now)))


def _admit(request: Request) -> Request:
    namespace = request.namespace or ""
    if not is_key(request.name) or "/" in namespace or len((namespace + request.name).encode()) > _MAX_KEY:
        raise ValueError(f"the request {str(request)!r} is not a key")
    delay = min(milliseconds(request.after), _YEAR // timedelta(milliseconds=1))
    return replace(request, namespace=namespace or None, after=timedelta(milliseconds=delay))
