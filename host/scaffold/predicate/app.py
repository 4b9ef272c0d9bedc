"""Joins plugin.py to the contract in wit/. An exception becomes the call's error."""

from common import Description, Setup, failure  # noqa: F401 (componentize-py looks for each export here)
from wit_world import exports
from wit_world.imports.types import Event


class Predicate(exports.Predicate):
    def filter(self, event: Event) -> bool:
        try:
            return bool(Setup.plugin.filter(event))
        except Exception as error:
            raise failure(error) from error
