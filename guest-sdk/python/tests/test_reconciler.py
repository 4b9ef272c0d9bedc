"""What a reconciler is given, and what the host gets from it."""

import unittest
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from types import MappingProxyType
from typing import Any

from rewire import Cache, Desired, ExpiredError, NotGrantedError, Object, Read, Reconciler, TerminalError
from rewire._desired import encode
from rewire.testing import Host, Loaded

PARENT = {"metadata": {"namespace": "a", "name": "shop"}, "spec": {"from": "colours"}}
CHILD = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "copy"}}
NOON = datetime(2030, 1, 2, 12, 0, 0, 250_000, timezone(timedelta(hours=2)))


def load(answer: Callable[[Object, Cache, datetime], Any], host: Host | None = None) -> Loaded:
    class Plugin(Reconciler):
        def reconcile(self, parent: Object, cache: Cache, now: datetime) -> Any:
            return answer(parent, cache, now)

    return (host or Host()).load(Plugin)


def sent(**members: Any) -> Desired:
    return load(lambda *_: Desired(**members)).reconcile(PARENT)


class ReconcilerTest(unittest.TestCase):
    def test_it_gets_the_parent_the_cache_and_the_time(self) -> None:
        def answer(parent: Object, cache: Cache, now: datetime) -> Desired:
            source = cache.get("v1", "ConfigMap", parent.namespace, parent.field("/spec/from"))
            assert source is not None
            return Desired(children=[CHILD | {"data": source.field("/data")}], status={"now": now.isoformat()})

        source = CHILD | {"metadata": {"namespace": "a", "name": "colours"}, "data": {"sky": "blü"}}
        desired = load(answer, Host().grant("v1", "ConfigMap").add(source)).reconcile(PARENT, now=NOON)
        self.assertEqual(desired.children, [CHILD | {"data": {"sky": "blü"}}])
        self.assertEqual(desired.status, {"now": "2030-01-02T10:00:00.250000+00:00"})

    def test_saying_nothing_of_children_differs_from_saying_none(self) -> None:
        self.assertEqual(encode(Desired()), b"{}")
        self.assertEqual(encode(Desired(children=[], status={})), b'{"children":[],"status":{}}')
        self.assertIsNone(sent(status={"ready": True}).children)
        self.assertEqual(sent(children=()).children, [])

    def test_a_delay_is_rounded_up_and_one_that_has_passed_asks_for_nothing(self) -> None:
        self.assertEqual(encode(Desired(requeue_after=timedelta(hours=1))), b'{"requeueAfter":"3600000ms"}')
        self.assertEqual(sent(requeue_after=timedelta(microseconds=1)).requeue_after, timedelta(milliseconds=1))
        self.assertEqual(sent(requeue_after=timedelta(seconds=-5)), Desired())

    def test_a_time_is_written_as_kubernetes_keeps_it_and_any_mapping_as_an_object(self) -> None:
        self.assertEqual(sent(status=MappingProxyType({"at": NOON})).status, {"at": "2030-01-02T10:00:00Z"})

    def test_a_malformed_answer_fails_the_call_and_names_the_place(self) -> None:
        mistakes: dict[str, dict[str, Any]] = {
            "children must be a list of dicts, not dict": {"children": {}},
            "children must be a list of dicts, not list_iterator": {"children": iter([])},
            "children[1] must be a dict, not NoneType": {"children": [CHILD, None]},
            "children[0] has no apiVersion": {"children": [{}]},
            "children[0] has no kind": {"children": [CHILD | {"kind": ""}]},
            "children[0] has no metadata.name": {"children": [CHILD | {"metadata": "copy"}]},
            "children[0] is not JSON: it holds a value of the type bytes": {"children": [CHILD | {"data": b"key"}]},
            "status must be a dict, not list": {"status": []},
            "status is not JSON: Out of range float": {"status": {"ratio": float("nan")}},
            "status is not JSON: it holds a datetime with no time zone": {"status": {"at": datetime(2030, 1, 2)}},
            "status is not JSON: 'utf-8' codec": {"status": {"note": "\ud800"}},
            "requeue_after must be a timedelta, not 30": {"requeue_after": 30},
        }
        for message, members in mistakes.items():
            with self.subTest(message):
                with self.assertRaises((TypeError, ValueError)) as caught:
                    sent(**members)
                self.assertIn(message, str(caught.exception))

    def test_a_forgotten_return_fails_the_call(self) -> None:
        with self.assertRaisesRegex(TypeError, r"reconcile must return Desired\(...\), not NoneType"):
            load(lambda *_: None).reconcile(PARENT)

    def test_a_terminal_error_reaches_the_test_and_the_parent_expires(self) -> None:
        kept: list[Object] = []

        def refuse(parent: Object, *_: object) -> Desired:
            kept.append(parent)
            raise TerminalError("no such size")

        self.assertRaisesRegex(TerminalError, "no such size", load(refuse).reconcile, PARENT)
        self.assertRaises(ExpiredError, kept[0].field, "/spec")

    def test_a_parent_that_is_being_deleted_is_not_asked_about(self) -> None:
        parent = {"metadata": {"name": "shop", "deletionTimestamp": "2030-01-02T10:00:00Z"}}
        self.assertEqual(load(lambda *_: Desired(children=[CHILD])).reconcile(parent), Desired())

    def test_a_missing_grant_names_the_controllers_reads(self) -> None:
        class Plugin(Reconciler):
            reads = [Read("v1", "Pod")]

            def reconcile(self, parent: Object, cache: Cache, now: datetime) -> Desired:
                return Desired(status={"nodes": len(cache.find("v1", "Node", None))})

        self.assertRaisesRegex(NotGrantedError, "kind: Pod} to the controller's `reads`", Host().load, Plugin)
        plugin = Host().grant("v1", "Pod").load(Plugin)
        self.assertRaisesRegex(NotGrantedError, "kind: Node} to the controller's `reads`", plugin.reconcile, PARENT)
