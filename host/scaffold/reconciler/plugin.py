from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from rewire import Cache, Desired, LabelSelector, Object, Read, Reconciler


@dataclass
class Plugin(Reconciler):
    """Copies a ConfigMap into the namespaces that a selector picks."""

    # The fields are the `settings` in rewire.yaml.
    namespaceSelector: Annotated[LabelSelector, "The labels of the namespaces that get a copy"]

    looks_at = ["/data"]
    reads = [Read("v1", "Namespace", "/metadata/labels")]

    def reconcile(self, parent: Object, cache: Cache, now: datetime) -> Desired:
        data = parent.field("/data", default={})
        copies = [
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"namespace": namespace.name, "name": parent.name},
                "data": data,
            }
            for namespace in cache.find("v1", "Namespace", None, labels=self.namespaceSelector)
            if namespace.name != parent.namespace and not namespace.is_deleting
        ]
        # These are all that should exist: the host deletes any other copy that it made for this parent.
        return Desired(children=copies)
