"""Drops the events of objects that an annotation pauses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wit_world.imports.types import Event

# `rewire check` warns if a configuration removes one of these paths.
LOOKS_AT = ["/metadata/annotations"]


@dataclass
class Plugin:
    """Its fields are the `settings` in rewire.yaml."""

    annotation: str

    def filter(self, event: Event) -> bool:
        """Whether the event passes."""
        obj = event.object()
        paused = obj.annotation(self.annotation) == "true"
        # A paused object may still have things to clean up.
        return not paused or event.kind().name == "DELETE" or obj.deleting()
