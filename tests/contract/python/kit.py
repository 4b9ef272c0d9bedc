"""Takes cases.yaml as JSON, and prints its events as replay input, with the kit's answer to each question on each."""

import json
import sys
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from typing import Any

from plugin import Plugin
from rewire import RewireError
from rewire.testing import FakeEvent, Host, create, delete, generic, initial_list, resync, update

NOW = datetime(2026, 1, 1, microsecond=123_000, tzinfo=timezone.utc)


def events(states: list[Any]) -> list[tuple[Any, FakeEvent, int]]:
    """Each event as replay input, as the kit has it, and with its own priority."""
    for index, state in enumerate(states):
        state.update(apiVersion="example.com/v1", kind="Widget")
        state["metadata"].update(namespace="a", name="shop", uid="u", resourceVersion=f"1{index}")
    first, last = states[0], states[-1]
    return [
        (first, initial_list(first), -100),
        *(({"type": "MODIFIED", "object": new}, update(old, new), 0) for old, new in pairwise(states)),
        ({"type": "RESYNC", "object": last}, resync(last), -100),
        ({"type": "GENERIC", "object": last}, generic(last), 0),
        ({"type": "DELETED", "object": last}, delete(last), 0),
        ({"type": "ADDED", "object": first}, create(first), 0),
    ]


def answer(host: Host, question: Any, event: FakeEvent, own: int) -> list[Any] | None:
    """The requests as a replay prints them, or None if the call fails."""
    plugin = host.load(Plugin, {"ask": question})
    try:
        requests = plugin.requests(event.at(NOW))
    except (RuntimeError, ValueError):
        return None
    return [
        {
            "namespace": it.namespace,
            "name": it.name,
            "priority": own if it.priority is None else it.priority,
            "afterMs": it.after // timedelta(milliseconds=1),
        }
        for it in requests
    ]


def refusal(host: Host, question: Any) -> str:
    try:
        host.load(Plugin, {"ask": question})
    except RewireError as error:
        return str(error)
    raise AssertionError(f"the kit takes {question}")


def main() -> None:
    cases = json.loads(sys.argv[1])
    host = Host().add(*cases["cached"])
    for read in cases["reads"]:
        host.grant(read["apiVersion"], read["kind"], namespaces=read.get("namespaces", []))
    played = events(cases["states"])
    report = {
        "now": NOW.isoformat(),
        "input": cases["cached"] + [line for line, _, _ in played],
        "answers": [[answer(host, it, event, own) for it in cases["questions"]] for _, event, own in played],
        "refusals": [refusal(host, question) for question in cases["refused"]],
    }
    print(json.dumps(report))


main()
