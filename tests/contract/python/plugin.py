"""Asks the host what its settings say, and requests the answer as a name. It runs as a component, and in the kit."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from rewire import CacheError, Event, Grants, Mapper, Predicate, Request


@dataclass
class Search:
    kind: str
    namespace: str | None = None
    name: str = ""
    labels: str = ""
    fields: list[list[str]] | None = None


@dataclass
class Question:
    """One of its fields is set. cases.yaml asks most of them."""

    event: dict[str, Any] | None = None
    header: dict[str, Any] | None = None
    label: str | None = None
    annotation: str | None = None
    field: str | None = None
    strings: str | None = None
    changed: str | None = None
    get: Search | None = None
    find: Search | None = None
    # Each is a namespace, a name, microseconds and a priority.
    requests: list[list[Any]] | None = None
    long: int | None = None
    require: str | None = None
    fail: str | None = None
    # An expression, in which `event` is this call's event, and `first`, `first_object` and `first_cache` are kept.
    run: str | None = None


@dataclass
class Plugin(Mapper, Predicate):
    """Answers a question."""

    ask: Annotated[Question, "What to ask the host"]

    looks_at = ["/spec/*"]

    def validate(self, grants: Grants) -> None:
        self.kept: dict[str, Any] = {}
        if self.ask.require:
            grants.require("v1", self.ask.require)

    def filter(self, event: Event) -> bool:
        return self.answer(event) is True

    def requests(self, event: Event) -> list[Request]:
        if self.ask.requests is not None:
            return [
                Request(namespace, name, after=timedelta(microseconds=after), priority=priority)
                for namespace, name, after, priority in self.ask.requests
            ]
        if self.ask.long is not None:
            return [Request("a", "x" * self.ask.long)]
        try:
            answer = self.answer(event)
        except CacheError as error:
            answer = type(error).__name__
        return [Request(None, json.dumps(answer, sort_keys=True, default=str).replace("/", "|"))]

    def answer(self, event: Event) -> Any:
        obj = event.object
        match self.ask:
            case Question(event={}):
                versions = [it.resource_version for it in event.objects]
                return [event.kind, event.is_initial_list, event.is_resync, event.now, versions]
            case Question(header={}):
                return [obj, obj.api_version, obj.uid, obj.resource_version, obj.generation, obj.is_deleting]
            case Question(label=str(key)):
                return obj.label(key)
            case Question(annotation=str(key)):
                return obj.annotation(key)
            case Question(field=str(path)):
                return obj.field(path)
            case Question(strings=str(path)):
                return obj.strings(path)
            case Question(changed=str(path)):
                return event.changed(path)
            case Question(get=Search() as it):
                return event.cache.get("v1", it.kind, it.namespace, it.name)
            case Question(find=Search() as it):
                # A dict has each path once, so the cases that repeat one take a search for each.
                searches = [{path: value} for path, value in it.fields or []] or [{}]
                return [event.cache.find("v1", it.kind, it.namespace, labels=it.labels, fields=f) for f in searches]
            case Question(fail=str(message)):
                raise RuntimeError(message)
            case Question(run=str(expression)):
                self.kept = self.kept or {"first": event, "first_object": obj, "first_cache": event.cache}
                return eval(expression, {"event": event, "logging": logging, **self.kept})
        return "granted"
