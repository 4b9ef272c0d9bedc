"""Joins plugin.py to the contract in wit/. An exception becomes the call's error."""

import json
import traceback

from componentize_py_types import Err
from plugin import Plugin
from wit_world import exports
from wit_world.imports.types import Event


def failure(error: Exception) -> Err[str]:
    stack = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename.rpartition('/')[2]}:{line}" for frame, line in stack]
    return Err(f"{type(error).__name__}: {error} (in {' < '.join(reversed(places))})")


class Setup(exports.Setup):
    plugin: Plugin

    def configure(self, settings: bytes) -> None:
        try:
            Setup.plugin = Plugin(**json.loads(settings))
        except Exception as error:
            raise Err(str(error)) from error


class Predicate(exports.Predicate):
    def filter(self, event: Event) -> bool:
        try:
            return bool(Setup.plugin.filter(event))
        except Exception as error:
            raise failure(error) from error
