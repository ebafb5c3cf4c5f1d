"""Text by its meaning, from a pretrained network."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.sentence.extractor import Sentence


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Sentence]
