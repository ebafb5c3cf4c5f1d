"""What extractors and learners have in common: a name, a version and typed settings."""

from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec import Struct


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Subclass this with one annotated field per setting."""


class Plugin:
    """The first line of a plugin's docstring is its summary in `plugins`."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    Settings: ClassVar[type[Settings]] = Settings

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        """Today's form of settings that were stored by an older `version`."""
        return settings

    @classmethod
    def pin(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A new model's settings, with what must not change later filled in, such as a file's hash."""
        return settings


@dataclass
class Plugins:
    """The installed extractor and learner classes, by name."""

    extractors: dict[str, type[Any]]
    learners: dict[str, type[Any]]
