import msgpack
import numpy as np
import pytest

from onlearn import Client, Limits, Sample, errors
from onlearn.client.encoding import count_values


def values_in(value):
    if isinstance(value, dict):
        return 1 + sum(1 + values_in(item) for item in value.values())
    return 1 + sum(map(values_in, value)) if isinstance(value, list) else 1


def test_values_are_counted_with_keys_and_containers():
    value = {"a": [1, [], {"b": None, "c": b"xyz"}], "d": "text"}
    assert count_values(value) == values_in(value) == 12


def test_a_stream_gives_the_same_model_as_single_lessons(client, relay):
    xs = np.random.default_rng(0).normal(size=(60, 3))
    samples = [
        Sample([x, x.tolist(), [1, *x[1:]]][i // 7 % 3], int(x[1] > 0), weight=2.0 if i % 5 else None)
        for i, x in enumerate(xs)
    ]
    client.create("twin", "vector", "widrow_hoff", seed=client.describe("m")["seed"])
    for sample in samples:
        client.learn("twin", sample.x, sample.y, weight=sample.weight)
    with Client(relay.endpoint) as relayed:
        totals = relayed.learn_stream("m", iter(samples), batch_size=5)
    sizes = [len(request["ys"]) for request in relay.requests]
    assert totals == {"samples": 60, "duplicates": 0, "corrections": 0, "seq": client.describe("m")["seq"]}
    assert (sum(sizes), max(sizes)) == (60, 5)
    assert client.predict_many("m", xs, top=2) == client.predict_many("twin", xs, top=2)


@pytest.mark.parametrize(
    "limits", [Limits(request_bytes=3000), Limits(request_values=200), Limits(batch_samples=7)]
)
@pytest.mark.parametrize("row", [[0.5] * 10, [1, None] * 5])
def test_batches_fit_every_limit(relay, limits, row):
    with Client(relay.endpoint, limits=limits) as client:
        client.learn_stream("m", (Sample(row, "a", f"id-{i}", 2, "ü" * 256) for i in range(100)))
    assert [id_ for request in relay.requests for id_ in request["ids"]] == [f"id-{i}" for i in range(100)]
    assert 1 < len(relay.requests) < 30
    for request in relay.requests:
        assert len(msgpack.packb(request)) <= limits.request_bytes
        assert values_in(request) <= limits.request_values
        assert len(request["ys"]) <= limits.batch_samples


def test_batches_shrink_for_a_daemon_with_lower_limits_than_the_client_knows(onlearn_daemon, client):
    with Client(onlearn_daemon.endpoint, limits=Limits(request_values=10**7)) as bold:
        bold.learn_stream("m", [([1, None] * 5000, "a")] * 30)
    assert client.describe("m")["learned"] == 30


@pytest.mark.parametrize(
    ("rows", "dtype"),
    [
        ([[1.0, 2.0], (3.0, 4.0)], "float64"),
        ([[1, 2], [3, 4]], "int64"),
        (np.ones((2, 2), np.float32), "float32"),
        ([[1, 2.0], [3, 4.0]], None),
        ([[1, 2], [3.0, 4.0]], None),
        ([[True, False], [True, True]], None),
        ([[1, 2**63], [1, 2]], None),
    ],
)
def test_rows_are_packed_only_when_that_changes_nothing(relay, rows, dtype):
    with Client(relay.endpoint) as client:
        client.learn_stream("m", zip(rows, "ab", strict=True))
    xs = relay.requests[0]["xs"]
    if dtype:
        assert np.array_equal(np.frombuffer(xs["data"], dtype).reshape(xs["shape"]), rows)
        assert xs["dtype"] == dtype
    else:
        assert repr(xs) == repr(rows)


def test_a_source_may_reuse_its_buffer(client):
    def samples():
        row = [0, None]
        for row[0] in range(3):
            yield row, "a"

    client.learn_stream("m", samples())
    assert [sample["x"][0] for sample in client.history("m")["samples"]] == [0, 1, 2]


def test_each_sample_keeps_its_user(client):
    users = ["ann", None, "bob", "bob", "ann"]
    client.learn_stream("m", (Sample([1], "a", user=user) for user in users), user="guest")
    assert [sample["user"] for sample in client.history("m")["samples"]] == [
        user or "guest" for user in users
    ]


def test_repeated_ids_are_counted(client):
    client.learn_stream("m", [Sample([1], "a", "p"), Sample([2], "b", "q")])
    totals = client.learn_stream("m", [Sample([1], "a", "p"), Sample([2], "a", "q")])
    assert (totals["duplicates"], totals["corrections"]) == (1, 1)


@pytest.mark.parametrize("bad", [("text", "a"), ([1], 5), ([object()], "a"), {"x": [1], "y": "a"}])
def test_a_bad_sample_stops_the_stream_with_all_before_it_learned(client, bad):
    with pytest.raises(errors.Invalid) as caught:
        client.learn_stream("m", [*[([1], "a")] * 13, bad, *[([1], "a")] * 9], batch_size=5)
    assert caught.value.details["index"] == client.describe("m")["learned"] == 13


def test_what_a_failing_source_gave_is_learned(client):
    with pytest.raises(ZeroDivisionError):
        client.learn_stream("m", (([1 / n], "a") for n in (2, 1, 0, 3)))
    assert client.describe("m")["learned"] == 2


def test_an_empty_stream_learns_nothing(client):
    assert client.learn_stream("m", [])["samples"] == 0


def test_predictions_come_one_per_sample_until_a_bad_one(client):
    client.learn_many("m", [[1, 0], [0, 1]] * 20, ["a", "b"] * 20)
    xs = [[1, 0], [0, 1], Sample([1, 0], id="held"), "text", [0, 1]]
    seen = []
    with pytest.raises(errors.Invalid):
        for prediction in client.predict_stream("m", xs, batch_size=2, top=1):
            seen.append((prediction["label"], len(prediction["scores"])))
    assert seen == [("a", 1), ("b", 1), ("a", 1)]
    assert client.describe("m")["held"] == 1


def test_a_slow_source_does_not_have_to_fill_a_batch(client, monkeypatch):
    monkeypatch.setattr("onlearn.client.streams._MAX_AGE_SECONDS", -1)
    counts = []

    def samples():
        for _ in range(3):
            counts.append(client.describe("m")["learned"])
            yield [1], "a"

    client.learn_stream("m", samples())
    assert counts == [0, 1, 2]
