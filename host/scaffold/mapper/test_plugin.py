import unittest

from plugin import Plugin
from rewire.testing import Host, create, update


def config_map(**labels: str) -> dict[str, object]:
    return {"metadata": {"namespace": "team-a", "name": "colours", "labels": labels}}


class PluginTest(unittest.TestCase):
    def test_a_changed_label_wakes_the_old_and_the_new_deployment(self) -> None:
        plugin = Host().load(Plugin, {"label": "app"})
        keys = plugin.keys(update(config_map(app="shop"), config_map(app="blog")))
        self.assertEqual(keys, ["team-a/blog", "team-a/shop"])

    def test_an_object_without_the_label_wakes_nothing(self) -> None:
        plugin = Host().load(Plugin, {"label": "app"})
        self.assertEqual(plugin.keys(create(config_map())), [])
