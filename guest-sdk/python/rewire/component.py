"""The exports of a component. componentize-py looks for them in app.py, which also calls `export`.

A role is a base class in _plugin.py, a function in _calls.py, and a class here that is named as its interface is.
"""

import json
import logging
import traceback
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

from . import _calls, _plugin
from ._errors import RewireError, TerminalError
from ._imports import HostCache, HostEvent, HostLog, printable
from ._request import milliseconds

__all__ = ["Description", "Mapper", "Predicate", "Reconciler", "Setup", "export"]

_ROLES = (_plugin.Mapper, _plugin.Predicate, _plugin.Reconciler)
_MAX_PLACES = 8
_SDK_FOLDER = __file__.removesuffix("component.py")
_CACHE = HostCache()

_exported: type[_plugin.Plugin]
_configured: Any


def export(plugin: type[_plugin.Plugin]) -> None:
    """Makes `plugin` the component's. This runs while the component is built, so a mistake here fails the build."""
    global _exported
    _calls.prepare(plugin)
    for role in _ROLES:
        if hasattr(exports, role.__name__) and not issubclass(plugin, role):
            raise TypeError(f"the world after -w needs a {role.__name__}, and {plugin.__name__} does not extend that")
    _exported = plugin
    logging.basicConfig(handlers=[HostLog()], level=logging.DEBUG, format="%(message)s", force=True)


class Setup:
    def configure(self, settings: bytes) -> None:
        global _configured
        try:
            _configured = _calls.configure(_exported, json.loads(settings), _CACHE)
        except BaseException as error:
            raise _failure(error) from None


class Description:
    def describe(self, settings: bytes | None) -> bytes:
        return json.dumps(_calls.describe(_exported, None if settings is None else json.loads(settings))).encode()


class Predicate:
    def filter(self, event: types.Event) -> bool:
        try:
            return _calls.filter_event(_configured, HostEvent(event), _CACHE)
        except BaseException as error:
            raise _failure(error) from None


class Mapper:
    def requests(self, event: types.Event) -> list[types.Request]:
        try:
            requests = _calls.map_event(_configured, HostEvent(event), _CACHE)
        except BaseException as error:
            raise _failure(error) from None
        return [types.Request(it.namespace, it.name, milliseconds(it.after), it.priority) for it in requests]


class Reconciler:
    def reconcile(self, parent: types.Object, now: int) -> bytes:
        try:
            return _calls.reconcile(_configured, parent, _CACHE, now)
        except TerminalError as error:
            return json.dumps({"error": _failure(error).value, "terminal": True}).encode()
        except BaseException as error:
            raise _failure(error) from None


def _failure(error: BaseException) -> Err[str]:
    """The message, and the plugin's own lines that led to it, innermost first."""
    message = str(error) if isinstance(error, RewireError) else f"{type(error).__name__}: {error}"
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    places = [f"{file.rpartition('/')[2]}:{line}" for file, line in frames[::-1] if not file.startswith(_SDK_FOLDER)]
    return Err(printable(f"{message} (in {' < '.join(places[:_MAX_PLACES])})" if places else message))
