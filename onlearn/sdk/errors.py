"""How a plugin says no. Any other exception counts as a bug in the plugin."""


class Rejected(Exception):
    """A sample that the plugin cannot take. Say why and what to send, but never quote the sample."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


class SampleTooLarge(Rejected):
    """A sample that is well formed but past a limit."""


class Unsuitable(Exception):
    """Settings, features or a task that the plugin cannot work with. `create` refuses with the message."""


class ModelTooLarge(Unsuitable):
    """Settings that would make a model too large."""


class BadState(Exception):
    """Saved state that does not fit the plugin."""
