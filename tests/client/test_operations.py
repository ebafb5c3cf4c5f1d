import inspect
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

import onlearn
from onlearn import errors
from onlearn.protocol.errors import error_from_wire
from onlearn.protocol.operations import REQUESTS


def test_a_lesson_changes_the_next_prediction(client):
    assert client.predict("m", [1, 0])["label"] is None
    client.learn("m", [1, 0], "left")
    reply = client.learn("m", [0, 1], "right")
    assert reply["label"] == "left"
    assert "ok" not in reply
    assert client.predict("m", [0, 1], among=["right"])["label"] == "right"
    assert client.describe("m")["seq"] == reply["seq"]


def test_the_daemon_lists_its_version_plugins_and_models(client):
    assert client.ping()["protocol"] == 1
    assert "vector" in [plugin["name"] for plugin in client.plugins()["extractors"]]
    assert [entry["model"] for entry in client.models(prefix="m")["models"]] == ["m"]
    assert client.request("models", after="m")["models"] == []


@pytest.mark.parametrize("op", sorted(REQUESTS.keys() - {"export", "import", "receipts"}))
def test_a_method_takes_the_fields_of_its_operation(op):
    names = set()
    for name, parameter in inspect.signature(getattr(onlearn.Client, op)).parameters.items():
        is_group = parameter.kind is parameter.VAR_KEYWORD
        names.update(parameter.annotation.__args__[0].__annotations__ if is_group else [name])
    assert names - {"self"} == set(REQUESTS[op].__struct_fields__) - {"op", "ref", "once"}


def test_a_batch_names_its_columns_and_a_sound_model_needs_no_rescue(client):
    client.learn_many("m", [[1, 2]], ["a"], columns=["width", "height"])
    assert client.describe("m")["columns"] == ["width", "height"]
    assert client.rescue("m", dry_run=True)["problems"] == []


def test_held_samples_take_late_labels(client):
    client.predict_many("m", [[1, 0], [0, 1], [1, 1]], ids=["a", "b", "c"], user="ann")
    client.discard("m", "c", user="ann")
    assert {sample["id"] for sample in client.held("m", user="ann")["samples"]} == {"a", "b"}
    client.feedback("m", "a", "left", user="ann")
    assert client.feedback_many("m", ["b", "c"], ["right", "right"], user="ann")["missing"] == ["c"]
    assert client.describe("m")["learned"] == 2


def test_a_sample_grows_and_shrinks_by_pieces(client):
    assert client.append("m", "a", [1.0])["pieces"] == 1
    assert client.append("m", "a", [2.0], at=1)["pieces"] == 2
    assert client.append("m", "a", at=1)["pieces"] == 1


def test_lessons_can_be_listed_forgotten_and_rolled_back(client):
    client.learn_many("m", [[1], [2], [3], [4]], list("abab"), ids=list("wxyz"))
    long_ago = datetime(2001, 1, 1, tzinfo=UTC)
    assert client.history("m", before=long_ago)["samples"] == []
    assert client.forget("m", ids={"x"}, dry_run=True)["forgotten"] == 1
    samples = client.history("m", since=long_ago)["samples"]
    assert [sample["id"] for sample in samples] == list("wxyz")
    assert client.rollback("m", to=samples[2]["seq"])["undone"] == 1
    client.forget("m", ids=["x"])
    assert [sample["id"] for sample in client.history("m")["samples"]] == list("wy")


def test_models_can_be_forked_swapped_and_dropped(client):
    client.learn("m", [1], "a")
    assert client.fork("m", "n", learner="perceptron")["learned"] == 1
    client.rename("m", "n", swap=True)
    client.drop("n")
    assert client.snapshot("m")["seq"] == client.describe("m")["seq"]
    assert client.describe("m")["learner"]["name"] == "perceptron"
    assert len(client.models()["models"]) == 1


def test_configure_clears_with_none_and_keeps_what_is_left_out(client):
    client.configure("m", losses=[("keep", "a", 1)], history={"days": 3})
    client.configure("m", paused=True)
    assert client.describe("m")["losses"] == [["keep", "a", 1]]
    client.configure("m", losses=None, history={"days": None})
    description = client.describe("m")
    assert (description["losses"], description["history"]["days"], description["paused"]) == (
        None,
        None,
        True,
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8", "longdouble", "int8", "uint64", "bool"])
def test_an_array_of_any_dtype_means_the_same_as_a_list(client, dtype):
    client.learn_many("m", [[1, 0, 1], [0, 1, 1]], ["a", "b"])
    column = np.array([[1, 9], [0, 9], [1, 9]]).astype(dtype)[:, 0]
    expected = client.predict("m", [1, 0, 1])
    assert client.predict("m", column) == expected
    assert client.predict("m", list(column)) == expected


def test_a_masked_number_is_missing(client):
    client.learn("m", np.ma.array([1.0, 2.0], mask=[False, True]), "a")
    assert client.history("m")["samples"][0]["x"] == [1.0, None]


@pytest.mark.parametrize("labels", [[True, False], [3, 4], ["a", "b"]])
def test_numpy_labels_keep_their_type(client, labels):
    ys = np.array(labels)
    client.learn_many("m", np.eye(2), ys, ids=np.array(["p", "q"]), weights=np.ones(2))
    client.learn("m", np.ones(2), ys[0], weight=np.float32(2), top=np.int64(1), among=ys)
    learned = [sample["y"] for sample in client.history("m")["samples"]]
    assert learned == [*labels, labels[0]]
    assert set(map(type, learned)) == {type(labels[0])}


@pytest.mark.parametrize("x", [object(), [2**64], "\ud800", np.array([1j]), [np.datetime64("2020-01-01")]])
def test_a_value_that_cannot_be_sent_is_invalid(client, x):
    with pytest.raises(errors.Invalid, match="cannot be sent"):
        client.learn("m", x, "a")
    assert client.describe("m")["learned"] == 0


def test_a_refusal_raises_the_exception_of_its_code(client):
    with pytest.raises(errors.UnknownModel):
        client.describe("other")
    with pytest.raises(errors.UnknownOp):
        client.request("dance")
    with pytest.raises(errors.Invalid) as caught:
        client.learn_many("m", [[1], "two"], ["a", "b"])
    assert caught.value.details == {"index": 1}


def test_every_error_code_has_a_public_exception():
    for kind in onlearn.OnlearnError.__subclasses__():
        assert getattr(errors, kind.__name__) is kind
    assert type(error_from_wire({"code": "newer", "message": ""})) is onlearn.OnlearnError


def test_an_oversized_request_is_never_sent(relay):
    with onlearn.Client(relay.endpoint, limits=onlearn.Limits(request_bytes=1000)) as client:
        with pytest.raises(errors.TooLarge, match="1,000"):
            client.learn("m", np.zeros(200), "a")
        client.ping()
    assert [request["op"] for request in relay.requests] == ["ping"]


def test_a_refusal_of_a_request_too_large_to_decode_still_arrives(client):
    with pytest.raises(errors.TooLarge):
        client.predict("m", [0] * 300_000)


def test_the_endpoint_may_come_from_the_environment(onlearn_daemon, client, monkeypatch):
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    with onlearn.Client() as other:
        assert other.describe("m")["learned"] == 0


def test_a_malformed_endpoint_is_refused_at_once():
    with pytest.raises(errors.Invalid, match="ipc://PATH"):
        onlearn.Client("no-scheme")


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.ping()


def test_threads_that_share_a_client_each_get_their_own_replies(client):
    def work(name):
        for number in range(25):
            client.learn("m", [number], name, user=name)
        return [(sample["y"], sample["x"]) for sample in client.history("m", user=name)["samples"]]

    with ThreadPoolExecutor(4) as pool:
        for name, samples in zip("abcd", pool.map(work, "abcd"), strict=True):
            assert samples == [(name, [number]) for number in range(25)]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_does_not_reuse_its_parents_once_numbers(client):
    child = multiprocessing.get_context("fork").Process(target=client.learn, args=("m", [1], "child"))
    child.start()
    child.join()
    client.learn("m", [2], "parent")
    assert [sample["y"] for sample in client.history("m")["samples"]] == ["child", "parent"]
