"""Reads from the host's caches, for the kinds that the `reads` of a watch or a controller grants."""

from collections.abc import Mapping
from typing import Literal

from ._contract import CacheHandle, Call, Refusal, text
from ._errors import CacheError, KindMissingError, NotGrantedError, UnavailableError
from ._object import Object

# What has the `reads` that grant a plugin its kinds.
Grantor = Literal["watch", "controller"]


class Cache:
    """The host's caches, from `event.cache` or as a reconciler gets them. A read that fails raises a `CacheError`."""

    __slots__ = ("_call", "_grantor", "_handle")

    def __init__(self, call: Call, handle: CacheHandle, grantor: Grantor) -> None:
        self._call = call
        self._grantor = grantor
        self._handle = handle

    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> Object | None:
        """One object, or None where it does not exist."""
        self._check(api_version, kind, namespace)
        try:
            found = self._handle.get(api_version, kind, namespace, text(name, "a name"))
        except Refusal as refusal:
            raise _error(refusal, api_version, kind, namespace, self._grantor) from None
        return None if found is None else Object(self._call, found)

    def find(
        self,
        api_version: str,
        kind: str,
        namespace: str | None,
        *,
        labels: str = "",
        fields: Mapping[str, str] | None = None,
    ) -> list[Object]:
        """The objects that meet every condition, by namespace and name.

        The namespace None means all that are granted. `labels` is a selector in kubectl's syntax. `fields` asks for a
        string at each path, which may hold `*`; the host indexes the path on first use.
        """
        self._check(api_version, kind, namespace)
        pairs = [(text(path, "a path"), text(value, f"the value for {path}")) for path, value in (fields or {}).items()]
        try:
            found = self._handle.find(api_version, kind, namespace, text(labels, "a label selector"), pairs)
        except Refusal as refusal:
            raise _error(refusal, api_version, kind, namespace, self._grantor) from None
        return [Object(self._call, handle) for handle in found]

    def _check(self, api_version: str, kind: str, namespace: str | None) -> None:
        self._call.check("the cache")
        text(api_version, "an apiVersion")
        text(kind, "a kind")
        if namespace is not None:
            text(namespace, "a namespace")


class Grants:
    """What the configuration lets a plugin read, for `validate` to check."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def require(self, api_version: str, kind: str) -> None:
        """Raises `NotGrantedError`, with the entry to add, unless `reads` lists this kind."""
        try:
            self._cache.find(api_version, kind, None)
        except NotGrantedError:
            remedy = _remedy(api_version, kind, self._cache._grantor)
            raise NotGrantedError(f"the plugin reads {kind}, which is not granted: {remedy}") from None
        except UnavailableError:
            # The answer to every granted read while a plugin is configured.
            return


def _remedy(api_version: str, kind: str, grantor: Grantor) -> str:
    return f"add {{apiVersion: {api_version}, kind: {kind}}} to the {grantor}'s `reads`"


def _error(refusal: Refusal, api_version: str, kind: str, namespace: str | None, grantor: Grantor) -> CacheError:
    widen = ", or this namespace to that entry" if namespace else ""
    reasons: dict[type[CacheError], str] = {
        NotGrantedError: f"it is not granted; {_remedy(api_version, kind, grantor)}{widen}",
        KindMissingError: "the cluster does not serve this kind",
        UnavailableError: "its cache has not synced",
    }
    place = f" in the namespace {namespace}" if namespace else ""
    return refusal.error(f"cannot read {api_version} {kind}{place}: {reasons.get(refusal.error, refusal.detail)}")
