"""What a mapper returns: keys to reconcile."""

from dataclasses import KW_ONLY, dataclass
from datetime import timedelta

AT_ONCE = timedelta(0)


@dataclass(frozen=True, slots=True)
class Request:
    """A key to reconcile. The object that it names need not exist.

    `namespace` is None for a cluster-scoped object. `after` is how long to wait from the event's time, and a year at
    most; one that is negative does not wait. A higher `priority` runs first. None takes the event's own: -100 for the
    initial list and resyncs, else 0.
    """

    namespace: str | None
    name: str
    _: KW_ONLY
    after: timedelta = AT_ONCE
    priority: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not (self.namespace is None or isinstance(self.namespace, str)):
            raise TypeError(f"a request takes a namespace or None, and a name, not {self.namespace!r}, {self.name!r}")
        if not isinstance(self.after, timedelta):
            raise TypeError(f"a request's after must be a timedelta, not {self.after!r}")
        if self.priority is not None and not (isinstance(self.priority, int) and -(2**31) <= self.priority < 2**31):
            raise ValueError(f"a request's priority must be a whole number of 32 bits, not {self.priority!r}")

    def __str__(self) -> str:
        """`namespace/name`, or the name alone."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def milliseconds(delay: timedelta) -> int:
    """Rounded up, so that a timer never fires early."""
    return max(0, -(-delay // timedelta(milliseconds=1))) if delay else 0


def is_key(name: str) -> bool:
    return bool(name) and "/" not in name
