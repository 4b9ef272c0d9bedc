"""Write rewire's predicates and mappers in Python.

A plugin is a dataclass that extends `Mapper` or `Predicate`, and its fields are its settings. The same file runs in the
host, and under `rewire.testing` with nothing installed. What the standard `logging` module gets goes to the host's log.
"""

from ._cache import Cache, Grants
from ._contract import EventKind
from ._errors import (
    CacheError,
    ExpiredError,
    InvalidQueryError,
    KindMissingError,
    NotGrantedError,
    RewireError,
    SettingsError,
    UnavailableError,
)
from ._event import Event
from ._object import Object
from ._plugin import Mapper, Predicate, Read
from ._request import Request
from ._settings import FieldPath, LabelSelector, WildPath

__all__ = [
    "Cache",
    "CacheError",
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
    "Request",
    "RewireError",
    "SettingsError",
    "UnavailableError",
    "WildPath",
]
