"""Configures and describes plugin.py, whatever its role."""

import json
import traceback
from dataclasses import MISSING, fields

import plugin
from componentize_py_types import Err
from plugin import Plugin
from wit_world import exports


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


class Description(exports.Description):
    def describe(self, settings: bytes | None) -> bytes:
        required = [it.name for it in fields(Plugin) if it.default is MISSING and it.default_factory is MISSING]
        schema = {"type": "object", "properties": {it.name: {} for it in fields(Plugin)}, "required": required}
        paths = [{"path": path} for path in plugin.LOOKS_AT]
        return json.dumps({"purpose": plugin.__doc__, "settings": schema, "paths": paths}).encode()
