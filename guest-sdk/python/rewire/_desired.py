"""What a reconciler returns, and the JSON that the host gets for it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from ._request import milliseconds


@dataclass(frozen=True, slots=True, kw_only=True)
class Desired:
    """What should exist for one parent. `Desired()` changes nothing.

    `children` is every object that should exist, each a dict with `apiVersion`, `kind` and `metadata.name`. One with no
    namespace gets its parent's. None leaves the children alone, and `[]` removes them all.

    `status` goes to the parent's status subresource. Both hold what `json` takes, and datetimes with a time zone.

    `requeue_after` asks for another run even if nothing changes. One that is not positive asks for nothing.
    """

    children: Sequence[Mapping[str, Any]] | None = None
    status: Mapping[str, Any] | None = None
    requeue_after: timedelta | None = None

    def __post_init__(self) -> None:
        # An empty dict or a spent iterator must not pass for "no children".
        if not isinstance(self.children, list | tuple | None):
            raise TypeError(f"children must be a list of dicts, not {_type_of(self.children)}")
        if not isinstance(self.status, Mapping | None):
            raise TypeError(f"status must be a dict, not {_type_of(self.status)}")
        if not isinstance(self.requeue_after, timedelta | None):
            raise TypeError(f"requeue_after must be a timedelta, not {self.requeue_after!r}")


def encode(desired: Desired) -> bytes:
    """No error quotes a value, since that may be a Secret's."""
    members = []
    if desired.children is not None:
        children = (_child(child, f"children[{index}]") for index, child in enumerate(desired.children))
        members.append(b'"children":[%b]' % b",".join(children))
    if desired.status is not None:
        members.append(b'"status":%b' % _json(desired.status, "status"))
    if desired.requeue_after and (delay := milliseconds(desired.requeue_after)):
        members.append(b'"requeueAfter":"%dms"' % delay)
    return b"{%b}" % b",".join(members)


def decode(reply: bytes) -> Desired:
    """Reads what `encode` wrote."""
    members = json.loads(reply)
    delay = members.get("requeueAfter")
    requeue_after = delay and timedelta(milliseconds=int(delay.removesuffix("ms")))
    return Desired(children=members.get("children"), status=members.get("status"), requeue_after=requeue_after)


def _child(child: object, place: str) -> bytes:
    if not isinstance(child, Mapping):
        raise TypeError(f"{place} must be a dict, not {_type_of(child)}")
    metadata = child.get("metadata")
    name = metadata.get("name") if isinstance(metadata, Mapping) else None
    for what, value in [("apiVersion", child.get("apiVersion")), ("kind", child.get("kind")), ("metadata.name", name)]:
        if not (isinstance(value, str) and value):
            raise ValueError(f"{place} has no {what}")
    return _json(child, place)


def _json(value: object, place: str) -> bytes:
    try:
        return _ENCODER.encode(value).encode()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place} is not JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, datetime):
        raise TypeError(f"it holds a value of the type {_type_of(value)}")
    if value.utcoffset() is None:
        raise ValueError("it holds a datetime with no time zone")
    # Whole seconds in UTC, as Kubernetes keeps a time.
    return value.astimezone(timezone.utc).isoformat(timespec="seconds").replace("+00:00", "Z")


def _type_of(value: object) -> str:
    return type(value).__name__


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
