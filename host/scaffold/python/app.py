"""Makes a component of plugin.py."""

from plugin import Plugin
from rewire.component import *  # noqa: F403 (componentize-py looks for each export here)
from rewire.component import export

export(Plugin)
