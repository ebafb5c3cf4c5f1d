"""Mail messages."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.mail.extractor import Mail


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Mail]
