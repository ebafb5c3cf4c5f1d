import numpy as np
import pytest

from onlearn.sdk import Rejected
from onlearn_plugins.text.extractor import READ_CHARACTERS, Text

TEXT = Text(Text.Settings())


def counted(text):
    tokens = TEXT.extract(text)
    return dict(zip(tokens.hashes.tolist(), tokens.counts.tolist(), strict=True))


def test_counts_each_distinct_word():
    (to,), (be,), (never,) = counted("to"), counted("be"), counted("never")
    assert counted("To be, to BE, never to") == {to: 3, be: 2, never: 1}


def test_hashes_stay_what_saved_models_expect():
    assert list(counted("hello 東")) == [0x7D34E501A8EDB6A7, 0xCEEBF5814E1618FA]


def test_text_without_words_has_no_tokens_and_keeps_its_place_in_a_batch():
    assert TEXT.extract_many(["a b", "...", "c"]).offsets.tolist() == [0, 2, 2, 3]


@pytest.mark.parametrize("x", [b"secret", None, 3, ["secret"], np.zeros(2)])
def test_anything_but_text_is_rejected_with_its_index(x):
    with pytest.raises(Rejected, match="must be text") as caught:
        TEXT.extract_many(["fine", TEXT.reduce(x)])
    assert caught.value.index == 1
    assert "secret" not in str(caught.value)


def test_only_what_is_read_is_stored():
    text = "word " * (READ_CHARACTERS // 5) + "beyond"
    assert len(TEXT.reduce(text)) == READ_CHARACTERS
    assert counted(TEXT.reduce(text)) == counted(text)
    assert len(counted(text)) == 1


def test_a_batch_has_the_runs_of_letters_of_each_text():
    texts = ["refund", "", "refunded twice"]
    batch = TEXT.extract_many(texts)
    views = [TEXT.extract(text).second_view[0] for text in texts]
    assert list(batch.second_view) == views and list(batch[1:].second_view) == views[1:]
    assert [len(view) // 8 for view in views] == [11, 0, 24]
