"""The errors that the SDK raises."""


class RewireError(Exception):
    """An error whose message stands alone, so the host shows it without the name of its type."""


class SettingsError(RewireError):
    """The settings do not fit the plugin."""


class TerminalError(RewireError):
    """For a reconciler to raise where no retry can help. The parent runs again when something that was read changes."""


class ExpiredError(RewireError):
    """An event, an object or the cache was used after the call that gave it."""


class CacheError(RewireError):
    """A read failed. The message names the kind, and the remedy where there is one."""


class NotGrantedError(CacheError):
    """The `reads` of the watch or the controller does not list this kind, or this namespace."""


class KindMissingError(CacheError):
    """The read is optional, and the cluster does not serve this kind."""


class UnavailableError(CacheError):
    """The cache has not synced."""


class InvalidQueryError(CacheError):
    """A search has a malformed path or selector."""
