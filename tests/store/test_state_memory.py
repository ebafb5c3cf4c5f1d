import gc
import weakref

import numpy as np

from onlearn.store.state_format import encode_state


def test_a_saved_state_is_freed_without_a_garbage_collection():
    state = {"learner": {"rows": np.zeros(8)}}
    rows = weakref.ref(state["learner"]["rows"])
    gc.disable()
    try:
        encode_state(state)
        del state
        assert rows() is None
    finally:
        gc.enable()
