"""A tiny sentence encoder in real ONNX, so that no test needs a download."""

import json

import numpy as np
import pytest

TOPICS = [["refund", "money", "reimburse", "repay"], ["parcel", "package", "delivery", "courier"]]


def write_encoder(folder, seed=0):
    """Words of one topic lie close together. Gives the folder's path."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    random, words = np.random.default_rng(seed), ["[UNK]", *TOPICS[0], *TOPICS[1]]
    table = random.normal(size=(3, 16))[[0, 1, 1, 1, 1, 2, 2, 2, 2]] + random.normal(size=(9, 16)) / 5
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("Gather", ["table", "input_ids"], ["states"])],
        "encoder",
        [make.make_tensor_value_info("input_ids", kinds.INT64, [1, None])],
        [make.make_tensor_value_info("states", kinds.FLOAT, [1, None, 16])],
        [onnx.numpy_helper.from_array(table.astype(np.float32), "table")],
    )
    folder.mkdir(exist_ok=True)
    onnx.save(
        make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)]), folder / "model.onnx"
    )
    vocabulary = {
        "type": "WordLevel",
        "vocab": {word: at for at, word in enumerate(words)},
        "unk_token": "[UNK]",
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": vocabulary,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)
