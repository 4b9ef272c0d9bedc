"""The contract's `cache`: a watch's grants, and the objects behind them."""

from collections import defaultdict
from dataclasses import dataclass, field

from .._contract import Refusal
from .._errors import CacheError, InvalidQueryError, NotGrantedError, UnavailableError
from .._syntax import selector, wild_path
from ._document import Document

_MAX_FIELDS = 64
_MAX_SELECTOR = 16 << 10


@dataclass
class CachedKind:
    is_granted: bool = False
    # Empty means all.
    namespaces: tuple[str, ...] = ()
    failure: type[CacheError] | None = None
    # By namespace and name. The namespace is empty for an object that has none.
    objects: dict[tuple[str, str], Document] = field(default_factory=dict)

    def grants(self, namespace: str | None) -> bool:
        return self.is_granted and (not self.namespaces or not namespace or namespace in self.namespaces)

    def scoped(self, namespace: str | None) -> str:
        """A kind none of whose objects has a namespace counts as cluster-scoped, and a read of it ignores one."""
        is_cluster_scoped = bool(self.objects) and not any(namespace for namespace, _ in self.objects)
        return "" if is_cluster_scoped else namespace or ""


class FakeCache:
    def __init__(self, kinds: defaultdict[tuple[str, str], CachedKind], *, is_synced: bool) -> None:
        self._kinds = kinds
        self._is_synced = is_synced

    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> Document | None:
        cached = self._readable(api_version, kind, namespace)
        return cached.objects.get((cached.scoped(namespace), name))

    def find(
        self, api_version: str, kind: str, namespace: str | None, labels: str | None, fields: list[tuple[str, str]]
    ) -> list[Document]:
        cached = self._readable(api_version, kind, namespace)
        namespace = cached.scoped(namespace)
        try:
            if len(fields) > _MAX_FIELDS or len((labels or "").encode()) > _MAX_SELECTOR:
                raise ValueError(f"a search has at most {_MAX_FIELDS} fields, and a selector of {_MAX_SELECTOR} bytes")
            requirements = selector(labels or "")
            for path, _ in fields:
                wild_path(path)
        except ValueError as error:
            raise Refusal(InvalidQueryError, str(error)) from None
        return [
            obj
            for (its_namespace, _), obj in sorted(cached.objects.items())
            if cached.grants(its_namespace)
            and namespace in ("", its_namespace)
            and all(holds(obj.label(key)) for key, holds in requirements)
            and all(value in obj.strings(path) for path, value in fields)
        ]

    def _readable(self, api_version: str, kind: str, namespace: str | None) -> CachedKind:
        cached = self._kinds[api_version, kind]
        if not cached.grants(cached.scoped(namespace)):
            raise Refusal(NotGrantedError)
        if not self._is_synced:
            raise Refusal(UnavailableError)
        if cached.failure:
            raise Refusal(cached.failure, "the test made this read fail")
        return cached
