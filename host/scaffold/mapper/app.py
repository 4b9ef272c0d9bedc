"""Joins plugin.py to the contract in wit/. An exception becomes the call's error."""

from common import Description, Setup, failure  # noqa: F401 (componentize-py looks for each export here)
from wit_world import exports
from wit_world.imports.types import Event, Request


class Mapper(exports.Mapper):
    def requests(self, event: Event) -> list[Request]:
        try:
            # `after` is a delay in milliseconds. With no priority, the event's own is taken.
            return [Request(namespace, name, after=0, priority=None) for namespace, name in Setup.plugin.keys(event)]
        except Exception as error:
            raise failure(error) from error
