"""Settings, and what a plugin says of itself."""

import unittest
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal

from rewire import Event, FieldPath, Grants, LabelSelector, NotGrantedError, Predicate, Read, SettingsError, WildPath
from rewire._calls import configure, describe
from rewire.testing import Host, create


class Passes(Predicate):
    def filter(self, event: Event) -> bool:
        return True


@dataclass
class Target:
    name: str


@dataclass
class Everything(Passes):
    """Has a setting
    of each type.

    The purpose ends before this.
    """

    kind: Annotated[str, "What to read"]
    count: int = 0
    ratio: float = 0
    mode: Literal["fast", "slow"] | None = None
    targets: list[Target] = field(default_factory=list)
    flags: dict[str, bool] = field(default_factory=dict)
    delay: timedelta = timedelta(0)
    one: FieldPath | None = None
    many: WildPath | None = None
    selector: LabelSelector | None = None
    other: Any = None

    looks_at = ["/spec"]
    reads = [Read("v1", "Node", "/status")]

    def validate(self, grants: Grants) -> None:
        grants.require("v1", self.kind)

    def describe(self) -> dict[str, Any]:
        return {"delays": bool(self.delay), "paths": [{"path": self.one or ""}]}


def decoded(**settings: Any) -> Everything:
    return configure(Everything, {"kind": "Pod", **settings}, GrantsAll())


class GrantsAll:
    def get(self, *_: Any) -> None:
        return None

    def find(self, *_: Any) -> list[Any]:
        return []


class SettingsTest(unittest.TestCase):
    def test_each_value_gets_the_type_of_its_field(self) -> None:
        plugin = decoded(ratio=2, mode="slow", targets=[{"name": "a"}], delay="1h30m.5s", many="/a/*", other=[None])
        expected = Everything(
            "Pod",
            ratio=2,
            mode="slow",
            targets=[Target("a")],
            delay=timedelta(minutes=90, milliseconds=500),
            many=WildPath("/a/*"),
            other=[None],
        )
        self.assertEqual(plugin, expected)

    def test_a_mistake_names_its_key(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"kind": None}, "setting kind: expected a string, not null"),
            ({"count": True}, "setting count: expected a whole number, not true"),
            ({"count": 1.5}, "setting count: expected a whole number, not 1.5"),
            ({"cuont": 1}, 'setting cuont: there is no such setting; did you mean "count"?'),
            ({"mode": "quick"}, 'setting mode: expected "fast" or "slow", not "quick"'),
            ({"targets": {}}, "setting targets: expected a list, not a map"),
            ({"targets": [{"name": "a"}, {}]}, "setting targets/1/name: it is required"),
            ({"flags": {"a": "yes"}}, 'setting flags/a: expected true or false, not "yes"'),
            ({"delay": "30"}, "setting delay: '30' is not a duration"),
            ({"delay": "-1s"}, "setting delay: '-1s' is not a duration"),
            ({"delay": "9" * 30 + "h"}, "is too long a duration"),
            ({"one": "/a/*"}, "setting one: '/a/*' is not a path to one value"),
            ({"many": 1}, "setting many: expected a string or null, not 1"),
            ({"selector": "a in"}, "setting selector: bad label selector"),
        ]
        for settings, message in mistakes:
            with self.subTest(settings), self.assertRaises(SettingsError) as raised:
                decoded(**settings)
            self.assertIn(message, str(raised.exception))

    def test_settings_that_are_no_map_are_refused(self) -> None:
        with self.assertRaisesRegex(SettingsError, "^settings: expected a map, not a list$"):
            configure(Everything, [], GrantsAll())

    def test_a_plugin_with_no_settings_loads_and_takes_none(self) -> None:
        self.assertTrue(Host().load(Passes).filter(create({})))
        with self.assertRaisesRegex(SettingsError, "^setting a: there is no such setting; it takes none$"):
            Host().load(Passes, {"a": 1})

    def test_fields_are_settings_without_the_decorator_too(self) -> None:
        class Plain(Passes):
            label: str

        self.assertEqual(configure(Plain, {"label": "app"}, GrantsAll()).label, "app")

    def test_a_type_that_settings_cannot_have_is_named(self) -> None:
        class Odd(Passes):
            names: set[str]

        with self.assertRaisesRegex(TypeError, r"the setting names cannot have the type set\[str\]"):
            Host().load(Odd)

    def test_declared_and_validated_kinds_both_need_a_grant(self) -> None:
        host = Host()
        for kind in ["Node", "Pod"]:
            with self.assertRaisesRegex(NotGrantedError, f"add {{apiVersion: v1, kind: {kind}}} to the watch's"):
                host.load(Everything, {"kind": "Pod"})
            host.grant("v1", kind, namespaces=["a"])
        self.assertTrue(host.load(Everything, {"kind": "Pod"}).filter(create({})))


class DescriptionTest(unittest.TestCase):
    def test_without_valid_settings_it_has_what_the_class_says(self) -> None:
        for settings in [None, {"kind": 1}]:
            description = describe(Everything, settings)
            self.assertEqual(description["purpose"], "Has a setting of each type")
            self.assertEqual(description["settings"]["required"], ["kind"])
            kind = description["settings"]["properties"]["kind"]
            self.assertEqual(kind, {"type": "string", "description": "What to read"})
            node = {"apiVersion": "v1", "kind": "Node"}
            self.assertEqual(description["paths"], [{"path": "/spec"}, {"path": "/status", "of": node}])
            self.assertNotIn("delays", description)

    def test_with_settings_it_also_has_what_the_plugin_says(self) -> None:
        description = describe(Everything, {"kind": "Pod", "delay": "1s", "one": "/a"})
        self.assertIs(description["delays"], True)
        self.assertEqual([path["path"] for path in description["paths"]], ["/spec", "/status", "/a"])

    def test_a_class_with_no_docstring_has_no_purpose(self) -> None:
        self.assertNotIn("purpose", describe(Passes, None))
