"""Every operation there is goes to the shards that it concerns, and no other shard carries it out."""

from contextlib import suppress

import msgspec
import pytest

from benchmarks.cluster_load import model_on
from onlearn import Client, errors
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.operations.models import TwoModelRequest
from onlearn.protocol.requests import ModelRequest
from tests.cluster.local import LocalCluster
from tests.protocol.raw import Connection

ON_MODELS = sorted(op for op, kind in REQUESTS.items() if issubclass(kind, ModelRequest))
ON_TWO = [op for op in ON_MODELS if issubclass(REQUESTS[op], TwoModelRequest)]
VALUES = {
    "x": [1], "xs": [[1]], "y": "a", "ys": ["a"], "id": "a", "ids": ["a"], "extractor": "vector",
    "cluster": 0, "label": "a", "transfer": "t", "data": b"",
}  # fmt: skip


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("routing") / "cluster") as local:
        local.up("--shards", 2, "--insecure")
        yield local


@pytest.fixture(scope="module")
def shards(cluster):
    with Client(cluster.shard(0).endpoint) as first, Client(cluster.shard(1).endpoint) as second:
        yield first, second


def request(op, model, to=None):
    values = {**VALUES, "model": model, "to": to or f"{{{model}}}-other"}
    return {
        field.name: values[field.name] for field in msgspec.structs.fields(REQUESTS[op]) if field.required
    }


def counts(shards, op):
    return [shard.stats()["requests"].get(op, 0) for shard in shards]


def test_an_operation_names_a_model_or_is_put_to_all_shards():
    assert {op for op, kind in REQUESTS.items() if not kind.combine} == {*ON_MODELS, "plugins"}
    # That of `rollback` is a seq.
    assert {op for op in ON_MODELS if "to" in REQUESTS[op].__struct_fields__} == {*ON_TWO, "rollback"}


@pytest.mark.parametrize("op", ON_MODELS)
def test_it_reaches_its_models_shard_and_no_other(cluster, shards, op):
    with cluster.client() as client:
        for shard in range(2):
            expected = counts(shards, op)
            expected[shard] += 1
            with suppress(errors.UnknownModel, errors.Invalid):
                client.request(op, **request(op, model_on(shard, 2, op)))
            assert counts(shards, op) == expected


@pytest.mark.parametrize("op", ON_MODELS)
def test_another_shard_refuses_it(cluster, op):
    with Connection(cluster.shard(1).endpoint) as direct:
        assert "belongs to shard 0" in direct.refused("busy", op, **request(op, model_on(0, 2)))["message"]


@pytest.mark.parametrize("op", ON_TWO)
def test_two_models_on_different_shards_are_refused_with_a_name_that_would_do(cluster, shards, op):
    model, far = model_on(0, 2), model_on(1, 2)
    with cluster.client() as client:
        for sender in (client, *shards):
            with pytest.raises(errors.Invalid, match="different shards") as refusal:
                sender.request(op, **request(op, model, far))
            assert f"'{model}-copy-1{{{model}}}'" in refusal.value.message
