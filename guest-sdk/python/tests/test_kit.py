"""What the SDK and its kit do beyond the cases in tests/contract, which hold them to the real host."""

import unittest
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from rewire import Event, ExpiredError, InvalidQueryError, KindMissingError, Mapper, Object, Predicate, Request
from rewire.testing import Host, Loaded, create

SHOP = {"kind": "Pod", "metadata": {"namespace": "a", "name": "shop"}}


def load(answer: Callable[[Event], Any], host: Host | None = None) -> Loaded:
    class Plugin(Mapper, Predicate):
        def requests(self, event: Event) -> Any:
            return answer(event)

        def filter(self, event: Event) -> Any:
            return answer(event)

    return (host or Host()).load(Plugin)


def pod(name: str, **labels: str) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": name, "labels": labels}}


class KitTest(unittest.TestCase):
    def test_siblings_skips_what_cannot_be_a_key_and_logs_it(self) -> None:
        delay = timedelta(seconds=5)
        plugin = load(lambda event: event.object.siblings("db", None, "", "x/y", after=delay, priority=3))
        with self.assertLogs() as logs:
            self.assertEqual(plugin.requests(create(SHOP)), [Request("a", "db", after=delay, priority=3)])
        self.assertEqual(len(logs.output), 2)
        self.assertIn("Pod a/shop: skipped the name 'x/y'", logs.output[1])

    def test_a_delay_that_has_passed_does_not_wait(self) -> None:
        plugin = load(lambda event: [event.object.request(after=timedelta(seconds=-5))])
        self.assertEqual(plugin.requests(create(SHOP)), [Request("a", "shop")])

    def test_an_answer_of_another_type_fails_the_call(self) -> None:
        with self.assertRaisesRegex(TypeError, "filter must return True or False, not None"):
            load(lambda _: None).filter(create(SHOP))
        with self.assertRaisesRegex(TypeError, "requests must return a list of Request"):
            load(lambda event: event.object.request()).keys(create(SHOP))
        with self.assertRaisesRegex(TypeError, "requests gave <Pod a/shop>, which is not a Request"):
            load(lambda event: event.objects).keys(create(SHOP))

    def test_a_request_refuses_what_the_contract_cannot_carry(self) -> None:
        mistakes: list[dict[str, Any]] = [{"name": None}, {"namespace": 1}, {"after": 30}, {"priority": 2**31}]
        for mistake in mistakes:
            arguments: dict[str, Any] = {"namespace": "a", "name": "b", **mistake}
            with self.subTest(mistake), self.assertRaises((TypeError, ValueError)):
                Request(**arguments)

    def test_an_object_expires_with_a_call_that_fails_too(self) -> None:
        kept: list[Object] = []
        self.assertRaises(TypeError, load(lambda event: kept.append(event.object)).keys, create(SHOP))
        with self.assertRaises(ExpiredError):
            load(lambda _: [kept[0].request()]).keys(create(SHOP))

    def test_a_test_can_make_reads_fail(self) -> None:
        host = Host().grant("v1", "Pod").failing("v1", "Pod", KindMissingError)
        with self.assertRaisesRegex(KindMissingError, "^cannot read v1 Pod: the cluster does not serve this kind$"):
            load(lambda event: event.cache.find("v1", "Pod", None), host).keys(create(SHOP))

    def test_an_event_has_the_readers_that_a_test_gives_it(self) -> None:
        event = create(SHOP).read_by(Request("a", "reader"))
        self.assertEqual(load(lambda event: event.readers()).keys(event), ["a/reader"])

    def test_selectors_have_kubectls_syntax(self) -> None:
        host = Host().grant("v1", "Pod").add(pod("x", tier="web", rank="7"), pod("y", tier=""), pod("z"))

        def found(selector: str) -> str:
            plugin = load(lambda e: [it.request() for it in e.cache.find("v1", "Pod", "a", labels=selector)], host)
            return "".join(request.name for request in plugin.requests(create(SHOP)))

        matches = {" ": "xyz", "tier": "xy", "! tier": "z", "tier == web": "x", "tier in (web, ),rank<8": "x"}
        matches |= {"tier in()": "y", "tier notin (a,web) , !a.b/c": "yz", "rank>7": ""}
        self.assertEqual({selector: found(selector) for selector in matches}, matches)
        for selector in ["a,", "a b", "a in (b", "a in b", "a=b=c", "!a=b", "a>b", "a>", "A/b", "/b", "a=" + "b" * 64]:
            with self.subTest(selector):
                self.assertRaises(InvalidQueryError, found, selector)
