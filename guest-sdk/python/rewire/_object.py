"""One Kubernetes object. It stays in the host, and a plugin asks for the parts that it needs."""

import json
import logging
from datetime import timedelta
from typing import Any

from ._contract import Call, ObjectHandle, text
from ._errors import ExpiredError
from ._request import AT_ONCE, Request, is_key
from ._syntax import field_path, wild_path

_log = logging.getLogger("rewire")


class Object:
    """A snapshot of one object. After the call that got it, each use raises `ExpiredError`.

    A path is an RFC 6901 pointer such as `/spec/policies`, and a malformed one raises ValueError.
    """

    __slots__ = ("_call", "_handle")

    def __init__(self, call: Call, handle: ObjectHandle) -> None:
        self._call = call
        self._handle = handle

    def _live(self) -> ObjectHandle:
        self._call.check("an object")
        return self._handle

    @property
    def api_version(self) -> str:
        return self._live().api_version()

    @property
    def kind(self) -> str:
        return self._live().kind()

    @property
    def namespace(self) -> str | None:
        """None for a cluster-scoped object."""
        return self._live().namespace()

    @property
    def name(self) -> str:
        return self._live().name()

    @property
    def uid(self) -> str:
        return self._live().uid()

    @property
    def resource_version(self) -> str:
        return self._live().resource_version()

    @property
    def generation(self) -> int | None:
        """None for kinds that keep no generation, such as Namespace."""
        return self._live().generation()

    @property
    def is_deleting(self) -> bool:
        """Whether `metadata.deletionTimestamp` is set."""
        return self._live().deleting()

    def label(self, key: str) -> str | None:
        return self._live().label(text(key, "a label's key"))

    def annotation(self, key: str) -> str | None:
        return self._live().annotation(text(key, "an annotation's key"))

    def field(self, path: str, default: Any = None) -> Any:
        """The value at `path`, or `default` where it is absent or null. The empty path gives the whole object."""
        found = self._live().field(field_path(path))
        value = None if found is None else json.loads(found)
        return default if value is None else value

    def strings(self, path: str) -> list[str]:
        """Every string at `path`, in which `*` stands for every element or member. Other values are left out."""
        return self._live().strings(wild_path(path))

    def request(self, *, after: timedelta = AT_ONCE, priority: int | None = None) -> Request:
        """A request for this object."""
        return Request(self.namespace, self.name, after=after, priority=priority)

    def siblings(self, *names: str | None, after: timedelta = AT_ONCE, priority: int | None = None) -> list[Request]:
        """Requests for `names` in this object's namespace.

        None is skipped. So is a name that is empty or holds a `/`, which is also logged.
        """
        namespace = self.namespace
        requests = []
        for name in names:
            if name is None:
                continue
            if is_key(text(name, "each name for siblings(*names)")):
                requests.append(Request(namespace, name, after=after, priority=priority))
            else:
                _log.warning("%s: skipped the name %r: a key cannot be empty or hold a slash", str(self), name)
        return requests

    def __str__(self) -> str:
        """The kind and the key, such as `Deployment team-a/shop`."""
        return f"{self.kind} {self.request()}"

    def __repr__(self) -> str:
        try:
            return f"<{self}>"
        except ExpiredError:
            return "<an object of an earlier call>"
