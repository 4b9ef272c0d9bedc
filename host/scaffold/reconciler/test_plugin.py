import unittest

from plugin import Plugin
from rewire import Desired
from rewire.testing import Host


def config_map(namespace: str) -> dict[str, object]:
    metadata = {"namespace": namespace, "name": "colours"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"sky": "blue"}}


def namespace(name: str, tier: str, **metadata: str) -> dict[str, object]:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"tier": tier}, **metadata}}


def reconcile(*namespaces: dict[str, object]) -> Desired:
    host = Host().grant("v1", "Namespace").add(*namespaces)
    return host.load(Plugin, {"namespaceSelector": "tier=web"}).reconcile(config_map("ops"))


class PluginTest(unittest.TestCase):
    def test_each_other_namespace_that_is_picked_gets_a_copy(self) -> None:
        desired = reconcile(namespace("ops", "web"), namespace("shop", "web"), namespace("vault", "data"))
        self.assertEqual(desired.children, [config_map("shop")])

    def test_a_namespace_that_is_being_deleted_gets_none(self) -> None:
        desired = reconcile(namespace("shop", "web", deletionTimestamp="2030-01-01T00:00:00Z"))
        self.assertEqual(desired.children, [])
