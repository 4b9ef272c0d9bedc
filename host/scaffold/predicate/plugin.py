from dataclasses import dataclass
from typing import Annotated

from rewire import Event, Predicate


@dataclass
class Plugin(Predicate):
    """Drops the events of objects that an annotation pauses."""

    # The fields are the `settings` in rewire.yaml.
    annotation: Annotated[str, 'The annotation that pauses an object while it is "true"']

    looks_at = ["/metadata/annotations"]

    def filter(self, event: Event) -> bool:
        paused = event.object.annotation(self.annotation) == "true"
        # A paused object may still have things to clean up.
        return not paused or event.kind == "delete" or event.object.is_deleting
