import pytest

from tests.protocol.raw import error_of, packed

MIB = 1 << 20


def test_a_request_may_have_64_mib(dealer):
    model = dealer.model("mail")
    header = b"Content-Type: application/zip\n\n"
    assert model.learn(x=header + bytes(64 * MIB - 200), y="ham")["seq"] == 1
    assert "bytes" in model.refused("too_large", "learn", x=header + bytes(64 * MIB), y="ham")["message"]


def test_a_request_may_have_250000_values_and_a_packed_array_counts_as_few(client):
    model = client.model("vector", "widrow_hoff")
    assert model.predict(x=[1] * 249_990)["label"] is None
    reply = client.ask("predict", model=model.name, x=[1] * 250_000, ref="big")
    assert "packed" in error_of(reply, "too_large")["message"]
    assert reply["ref"] == "big"
    assert model.predict(x=packed("uint8", [1] * 250_000))["label"] is None


@pytest.mark.parametrize(("levels", "code"), [(32, "invalid"), (33, "too_large")])
def test_a_request_may_have_32_levels(client, levels, code):
    x = 0
    for _ in range(levels - 1):
        x = [x]
    assert client.model().refused(code, "predict", x=x)["code"] == code


def test_a_batch_may_have_65536_samples(dealer):
    def batch(samples):
        xs = {"dtype": "uint8", "shape": [samples, 1], "data": bytes(samples)}
        return {"xs": xs, "ys": packed("uint8", [1] * samples)}

    model = dealer.model("vector", "widrow_hoff")
    model.refused("too_large", "learn_many", **batch(65_537))
    model.refused("too_large", "predict_many", xs=batch(65_537)["xs"])
    assert model.learn_many(**batch(65_536))["seq"] == 65_536


def test_a_model_may_not_have_over_20000_labels(dealer):
    model = dealer.model("vector", "widrow_hoff")
    error = model.refused("too_large", "learn_many", xs=[[1]] * 20_001, ys=list(range(20_001)))
    assert "labels" in error["message"]


def test_a_model_may_not_outgrow_1_gib(dealer):
    model = dealer.model("vector", {"name": "backprop", "hidden": [1_000]})
    x = {"dtype": "uint8", "shape": [1_000_000], "data": b"\1" * 1_000_000}
    assert "memory" in model.refused("too_large", "learn", x=x, y="a")["message"]


def test_oversized_samples_are_too_large(client):
    vector = {"dtype": "uint8", "shape": [1_000_001], "data": bytes(1_000_001)}
    client.model("vector", "widrow_hoff").refused("too_large", "learn", x=vector, y="a")
    drawing = [{"dtype": "uint8", "shape": [20_001, 2], "data": bytes(40_002)}]
    model = client.model("ink", "widrow_hoff")
    assert model.refused("too_large", "predict_many", xs=[[[[0, 0]]], drawing])["index"] == 1
