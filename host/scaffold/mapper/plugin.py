from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from rewire import Event, Mapper, Request


@dataclass
class Plugin(Mapper):
    """Wakes the Deployment that a ConfigMap's label names."""

    # The fields are the `settings` in rewire.yaml.
    label: Annotated[str, "The label that holds the Deployment's name"]

    looks_at = ["/metadata/labels"]

    def requests(self, event: Event) -> Iterator[Request]:
        # An update has two objects, so a Deployment also learns that it has lost a ConfigMap.
        for config_map in event.objects:
            yield from config_map.siblings(config_map.label(self.label))
