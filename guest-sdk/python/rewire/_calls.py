"""The calls that a host makes on a plugin, one function for each. The component and the test kit share them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from ._cache import Cache, Grants
from ._contract import CacheHandle, Call, EventHandle, ObjectHandle
from ._desired import Desired, encode
from ._errors import SettingsError
from ._event import EPOCH, Event
from ._object import Object
from ._plugin import Mapper, Plugin, Predicate, Read, Reconciler
from ._request import Request
from ._settings import Shape, shape_of
from ._syntax import wild_path

P = TypeVar("P", bound=Plugin)


def prepare(plugin: type[Plugin]) -> Shape:
    """Checks a plugin's class, and gives the shape of its settings."""
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise TypeError(f"{plugin!r} is not a class that extends rewire.Mapper, Predicate or Reconciler")
    if not isinstance(plugin.reads, list | tuple) or not all(isinstance(read, Read) for read in plugin.reads):
        raise TypeError('reads must be a list such as [Read("v1", "Pod")]')
    if not isinstance(plugin.looks_at, list | tuple):
        raise TypeError('looks_at must be a list such as ["/metadata/labels"]')
    for path in _paths(plugin):
        wild_path(path["path"])
    if "__dataclass_fields__" not in vars(plugin):
        purpose = plugin.__doc__
        dataclass(plugin).__doc__ = purpose
    return shape_of(plugin, plugin.__name__)


def configure(plugin: type[P], settings: Any, cache: CacheHandle) -> P:
    configured: P = prepare(plugin).decode(settings, "")
    with Call() as call:
        grants = Grants(Cache(call, cache, "controller" if issubclass(plugin, Reconciler) else "watch"))
        for read in plugin.reads:
            grants.require(read.api_version, read.kind)
        configured.validate(grants)
    return configured


def describe(plugin: type[Plugin], settings: Any) -> dict[str, Any]:
    """With no settings, or invalid ones, it leaves out what depends on them."""
    shape = prepare(plugin)
    description: dict[str, Any] = {"settings": shape.schema}
    # A dataclass that has no docstring gets its signature as one.
    if plugin.__doc__ and not plugin.__doc__.startswith(f"{plugin.__name__}("):
        description["purpose"] = " ".join(plugin.__doc__.strip().split("\n\n")[0].split()).removesuffix(".")
    try:
        more = {} if settings is None else shape.decode(settings, "").describe()
    except SettingsError:
        more = {}
    return description | more | {"paths": _paths(plugin) + more.get("paths", [])}


def filter_event(plugin: Predicate, event: EventHandle, cache: CacheHandle) -> bool:
    with Call() as call:
        passes = plugin.filter(Event(call, event, cache))
        # A forgotten `return` must not drop events.
        if not isinstance(passes, bool):
            raise TypeError(f"filter must return True or False, not {passes!r}")
    return passes


def map_event(plugin: Mapper, event: EventHandle, cache: CacheHandle) -> list[Request]:
    with Call() as call:
        given = plugin.requests(Event(call, event, cache))
        if not hasattr(given, "__iter__"):
            raise TypeError(f"requests must return a list of Request, or yield them, not {given!r}")
        requests = list(given)
        for request in requests:
            if not isinstance(request, Request):
                raise TypeError(f"requests gave {request!r}, which is not a Request")
    return requests


def reconcile(plugin: Reconciler, parent: ObjectHandle, cache: CacheHandle, unix_milliseconds: int) -> bytes:
    now = EPOCH + timedelta(milliseconds=unix_milliseconds)
    with Call() as call:
        desired = plugin.reconcile(Object(call, parent), Cache(call, cache, "controller"), now)
        if not isinstance(desired, Desired):
            raise TypeError(f"reconcile must return Desired(...), not {type(desired).__name__}")
        return encode(desired)


def _paths(plugin: type[Plugin]) -> list[dict[str, Any]]:
    paths: list[dict[str, Any]] = [{"path": path} for path in plugin.looks_at]
    for read in plugin.reads:
        paths += [{"path": path, "of": {"apiVersion": read.api_version, "kind": read.kind}} for path in read.paths]
    return paths
