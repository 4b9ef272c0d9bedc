import unittest

from plugin import Plugin
from rewire.testing import Host, delete, update

RUNNING = {"metadata": {"name": "shop"}}
PAUSED = {"metadata": {"name": "shop", "annotations": {"paused": "true"}}}


class PluginTest(unittest.TestCase):
    def test_a_paused_object_passes_only_when_it_resumes_or_goes(self) -> None:
        plugin = Host().load(Plugin, {"annotation": "paused"})
        self.assertFalse(plugin.filter(update(RUNNING, PAUSED)))
        self.assertTrue(plugin.filter(update(PAUSED, RUNNING)))
        self.assertTrue(plugin.filter(delete(PAUSED)))
