"""Runs a plugin with no host and no build. It gives the host's answers, but does not limit time or memory.

    host = Host().grant("v1", "Pod").add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}})
    plugin = host.load(Plugin, {"label": "app"})
    assert plugin.keys(update(old, new)) == ["team-a/shop"]

Objects are dicts, and need only the fields that the plugin reads.
"""

from ._events import FakeEvent, create, delete, generic, initial_list, resync, update
from ._host import Host, Loaded

__all__ = ["FakeEvent", "Host", "Loaded", "create", "delete", "generic", "initial_list", "resync", "update"]
