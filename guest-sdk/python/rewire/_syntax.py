"""The syntax of paths, durations and label selectors. Each function raises ValueError for a malformed text."""

import re
from collections.abc import Callable
from datetime import timedelta

from ._contract import text

_MAX_PATH = 1024

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS)})")

_WORD = r"[^\s=!(),<>]"
_REQUIREMENT = re.compile(
    rf"!\s*(?P<absent>{_WORD}+)"
    rf"|(?P<key>{_WORD}+)(?:\s*(?P<sign>==?|!=|<|>)\s*(?P<value>{_WORD}*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")
_NAME = re.compile(r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?")
_SUBDOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NUMBER = re.compile(r"[-+]?[0-9]{1,63}")

# A label's key, and what its value must be. None stands for an absent label.
Requirement = tuple[str, Callable[[str | None], bool]]


def wild_path(path: str) -> str:
    """Checks an RFC 6901 pointer, in which a `*` segment stands for every element or member."""
    if text(path, "a path") and path[0] != "/":
        problem = "it must start with a slash"
    elif "~" in path and any(not rest.startswith(("0", "1")) for rest in path.split("~")[1:]):
        problem = "write ~ as ~0, and a slash in a key as ~1"
    elif len(path.encode()) > _MAX_PATH:
        problem = f"it has over {_MAX_PATH} bytes"
    else:
        return path
    raise ValueError(f"{path!r} is not a path such as /spec/replicas: {problem}")


def field_path(path: str) -> str:
    """Checks a pointer to one value."""
    if "*" in wild_path(path) and "*" in path.split("/"):
        raise ValueError(f"{path!r} is not a path to one value: a * is not allowed here")
    return path


def duration(written: str) -> timedelta:
    """Parses a duration as Go writes it, but for a negative one."""
    unsigned = written.removeprefix("+")
    if unsigned != "0" and (not unsigned or _DURATION_PART.sub("", unsigned)):
        raise ValueError(f"{written!r} is not a duration such as 30s or 1h30m")
    try:
        return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in _DURATION_PART.findall(unsigned)))
    except OverflowError:
        raise ValueError(f"{written!r} is too long a duration") from None


def selector(written: str) -> list[Requirement]:
    """Parses a label selector in kubectl's syntax. The empty one has no requirement."""
    return [_requirement(term.strip()) for term in _COMMA_OUTSIDE_BRACKETS.split(written)] if written.strip() else []


def _requirement(term: str) -> Requirement:
    parts = _REQUIREMENT.fullmatch(term)
    if not parts:
        raise ValueError(f"bad label selector: {term!r} is not a term such as tier=web, tier in (web,api) or !legacy")
    key = parts["absent"] or parts["key"]
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name) or (slash and not _SUBDOMAIN.fullmatch(prefix)):
        raise ValueError(f"bad label selector: {key!r} is not a label's key, such as app or example.com/tier")
    operator = parts["sign"] or parts["set"]
    if not operator:
        return key, lambda label: (label is None) == bool(parts["absent"])

    values = [value.strip() for value in parts["values"].split(",")] if parts["set"] else [parts["value"]]
    for value in values:
        if value and not _NAME.fullmatch(value):
            raise ValueError(f"bad label selector: {value!r} is not a value of up to 63 letters, digits, -, _ and .")
    if operator not in ("<", ">"):
        return key, lambda label: (label in values) == (operator in ("=", "==", "in"))

    bound = _number(values[0])
    if bound is None:
        raise ValueError(f"bad label selector: {values[0]!r} is not a whole number")
    return key, lambda label: (n := _number(label)) is not None and (n > bound if operator == ">" else n < bound)


def _number(written: str | None) -> int | None:
    return int(written) if written and _NUMBER.fullmatch(written) and -(2**63) <= int(written) < 2**63 else None
