"""Write rewire's predicates, mappers and reconcilers in Python.

A plugin is a dataclass that extends `Mapper`, `Predicate` or `Reconciler`, and its fields are its settings. The same
file runs in the host, and under `rewire.testing` with nothing installed. What the standard `logging` module gets goes
to the host's log.
"""

from ._cache import Cache, Grants
from ._contract import EventKind
from ._desired import Desired
from ._errors import (
    CacheError,
    ExpiredError,
    InvalidQueryError,
    KindMissingError,
    NotGrantedError,
    RewireError,
    SettingsError,
    TerminalError,
    UnavailableError,
)
from ._event import Event
from ._object import Object
from ._plugin import Mapper, Predicate, Read, Reconciler
from ._request import Request
from ._settings import FieldPath, LabelSelector, WildPath

__all__ = [
    "Cache",
    "CacheError",
    "Desired",
    "Event",
    "EventKind",
    "ExpiredError",
    "FieldPath",
    "Grants",
    "InvalidQueryError",
    "KindMissingError",
    "LabelSelector",
    "Mapper",
    "NotGrantedError",
    "Object",
    "Predicate",
    "Read",
    "Reconciler",
    "Request",
    "RewireError",
    "SettingsError",
    "TerminalError",
    "UnavailableError",
    "WildPath",
]
