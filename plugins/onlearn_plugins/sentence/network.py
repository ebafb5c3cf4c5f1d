"""Finds a sentence encoder's files, checks their hash, and runs it through ONNX Runtime."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from onlearn.sdk import Floats, Unsuitable

_WEIGHTS, _TOKENIZER = "onnx/model.onnx", "tokenizer.json"
_MOST_TOKENS = 256
_NO_EXTRA = "needs an optional extra; run `pip install 'onlearn[sentence]'` where the daemon runs"


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # The daemon's workers share out the cores already.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            # From its bytes, a network cannot name further files, which the hash would not cover.
            network = weights.read_bytes()
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            editable = tokenizers.Tokenizer.from_file(tokenizer)
            editable.padding, editable.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
            self._tokenizer = editable.compile()
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.meaning("a test")
        except Exception as error:
            # Neither library has a base class of its own for its errors.
            raise Unsuitable(
                f"the files in {str(tokenizer.parent)!r} are not a sentence encoder in one ONNX file "
                f"({type(error).__name__}); fetch them again, or choose another `model`"
            ) from None
        self.hash = hashlib.sha256(hashlib.sha256(network).digest() + tokenizer.read_bytes()).hexdigest()

    def meaning(self, text: str) -> Floats:
        """One text at a time: in a padded batch, its last bits would depend on the others."""
        ids = np.array([self._tokenizer.encode(text).ids or [0]], np.int64)
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        output = self._session.run(None, {name: offered[name] for name in self._inputs})[0][0]
        meaning: Floats = np.atleast_2d(output).mean(axis=0, dtype=np.float64)
        return meaning


def locate(model: str, revision: str | None) -> tuple[Path, Path, str | None]:
    """The weights, the tokenizer and, from the hub, the commit that they are of."""
    if (folder := Path(model)).is_absolute():
        weights = next(filter(Path.is_file, (folder / _WEIGHTS, folder / Path(_WEIGHTS).name)), None)
        if weights is None or not (folder / _TOKENIZER).is_file():
            raise Unsuitable(f"the daemon finds no model.onnx and {_TOKENIZER} in {model!r}; put them there")
        return weights, folder / _TOKENIZER, None
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise Unsuitable(_NO_EXTRA) from None
    try:
        tokenizer = Path(hf_hub_download(model, _TOKENIZER, revision=revision))
        commit = tokenizer.parent.name
        return Path(hf_hub_download(model, _WEIGHTS, revision=commit)), tokenizer, commit
    except Exception as error:
        # The hub's client lets through those of its HTTP library.
        raise Unsuitable(
            f"could not fetch {_WEIGHTS} and {_TOKENIZER} of {model!r} from the Hugging Face hub "
            f"({type(error).__name__}); check the name and the daemon's network, or put the two files in a "
            "folder and set `model` to its absolute path"
        ) from None


def load(weights: Path, tokenizer: Path) -> Encoder:
    """Models share one, until its files change."""
    return _load(weights, tokenizer, (weights.stat().st_mtime_ns, tokenizer.stat().st_mtime_ns))


@lru_cache(maxsize=2)
def _load(weights: Path, tokenizer: Path, _: tuple[int, int]) -> Encoder:
    try:
        return Encoder(weights, tokenizer)
    except ImportError:
        raise Unsuitable(_NO_EXTRA) from None
