"""Wakes the Deployment that a ConfigMap's label names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wit_world.imports.types import Event

# `rewire check` warns if a configuration removes one of these paths.
LOOKS_AT = ["/metadata/labels"]


@dataclass
class Plugin:
    """Its fields are the `settings` in rewire.yaml."""

    label: str

    def keys(self, event: Event) -> list[tuple[str | None, str]]:
        """The namespace and name of each object to reconcile."""
        # An update has two objects, so a Deployment also learns that it has lost a ConfigMap.
        objects = [obj for obj in (event.object(), event.old()) if obj is not None]
        return [(obj.namespace(), name) for obj in objects if (name := obj.label(self.label))]
