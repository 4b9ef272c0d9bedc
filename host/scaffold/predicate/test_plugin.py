import unittest
from types import SimpleNamespace

from plugin import Plugin


def event(kind, **annotations):
    obj = SimpleNamespace(annotation=annotations.get, deleting=lambda: False)
    return SimpleNamespace(kind=lambda: SimpleNamespace(name=kind), object=lambda: obj)


class PluginTest(unittest.TestCase):
    def test_a_paused_object_passes_only_when_it_resumes_or_goes(self):
        plugin = Plugin(annotation="paused")
        self.assertFalse(plugin.filter(event("UPDATE", paused="true")))
        self.assertTrue(plugin.filter(event("UPDATE")))
        self.assertTrue(plugin.filter(event("DELETE", paused="true")))
