"""The `sentence` extractor."""

from base64 import b64decode, b64encode
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Extractor, Rejected, Unsuitable, Vectors
from onlearn_plugins.sentence.network import Encoder, load, locate
from onlearn_plugins.text.extractor import READ_CHARACTERS, text_of

# Far more than the tokens that a network reads.
_ENCODED_CHARACTERS = 10_000
_HASH_STORED = 16


class Sentence(Extractor):
    """A text's meaning, from a pretrained network. It needs the extra `sentence`.

    `x` is text, of which the first 256 word pieces count. Texts that say the same in other words lie close
    together, so it needs far fewer labels than `text`. The default network is for English, takes 90 MB, and
    is fetched from the Hugging Face hub by the first `create`.

    A lesson is stored as `{"text", "meaning", "weights"}`, so a restart, `forget` and `rollback` never run
    the network. A request may send that map as its `x` too. See
    [Learning without labels](../unlabelled.md#text-by-meaning).
    """

    name = "sentence"
    sample_type = "text"
    kind = Vectors
    downloads = True
    recommends = ("shared_hull",)
    recommends_for: ClassVar = {"regress": ("knn",)}
    examples = ("The parcel came a day early.", "I want a refund for this!", "")

    class Settings(sdk.Settings, frozen=True):
        model: Annotated[
            str,
            Meta(
                min_length=1,
                max_length=1024,
                description="A name on the Hugging Face hub, or the absolute path of a folder on the "
                "daemon's machine, with `onnx/model.onnx` or `model.onnx`, and `tokenizer.json`.",
            ),
        ] = "Xenova/all-MiniLM-L6-v2"
        revision: Annotated[str | None, Meta(description="Its commit on the hub. `create` fills it in.")] = (
            None
        )
        weights: Annotated[
            Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")] | None,
            Meta(
                description="The hash of the two files. `create` fills it in, and files with another hash "
                "are then refused."
            ),
        ] = None

    settings: Settings

    @classmethod
    def pin(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if settings["weights"] is not None:
            return settings
        *files, commit = locate(settings["model"], settings["revision"])
        return {**settings, "revision": commit, "weights": load(*files).hash}

    @cached_property
    def _encoder(self) -> Encoder:
        """Loaded only for new text, so that a model opens and replays without it."""
        encoder = load(*locate(self.settings.model, self.settings.revision)[:2])
        if self.settings.weights not in (None, encoder.hash):
            raise Unsuitable(
                f"{self.settings.model!r} no longer has the weights that this model learned with; put those "
                "back, or `fork` it with the extractor `sentence` to learn its history with the new ones"
            )
        return encoder

    def extract(self, x: Any) -> Vectors:
        if text_of(x) is None:
            raise Rejected("x must be text; decode bytes before sending them")
        try:
            steps = np.frombuffer(b64decode(self.reduce(x)["meaning"], validate=True), np.int8)
        except ValueError:
            steps = np.zeros(0, np.int8)
        if not (length := np.sqrt(np.square(steps, dtype=np.float64).sum())):
            raise Rejected("its `meaning` is damaged; send the text alone")
        return Vectors(steps[None] / length)

    def reduce(self, x: Any) -> Any:
        if (text := text_of(x)) is None:
            return x
        weights = (self.settings.weights or self._encoder.hash)[:_HASH_STORED]
        if type(x) is dict and x["weights"] == weights:
            return x
        meaning = self._encoder.meaning(text[:_ENCODED_CHARACTERS])
        steps = np.rint(meaning * 127 / np.abs(meaning).max()).astype(np.int8)
        stored = b64encode(steps.tobytes()).decode()
        return {"text": text[:READ_CHARACTERS], "meaning": stored, "weights": weights}

    def same(self, x: Any, other: Any) -> bool:
        return text_of(x) == text_of(other)
