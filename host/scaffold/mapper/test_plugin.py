import unittest
from types import SimpleNamespace

from plugin import Plugin


def config_map(**labels):
    return SimpleNamespace(namespace=lambda: "team-a", label=labels.get)


def event(new, old=None):
    return SimpleNamespace(object=lambda: new, old=lambda: old)


class PluginTest(unittest.TestCase):
    def test_a_changed_label_wakes_the_old_and_the_new_deployment(self):
        keys = Plugin(label="app").keys(event(config_map(app="blog"), old=config_map(app="shop")))
        self.assertEqual(keys, [("team-a", "blog"), ("team-a", "shop")])

    def test_an_object_without_the_label_wakes_nothing(self):
        self.assertEqual(Plugin(label="app").keys(event(config_map())), [])
