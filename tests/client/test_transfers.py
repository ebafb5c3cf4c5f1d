import io
import stat

import numpy as np
import pytest

from onlearn import Client, Limits, errors


def test_a_model_larger_than_a_piece_travels_whole_and_private(client, tmp_path):
    xs = np.random.default_rng(0).normal(size=(1500, 500))
    client.learn_many("m", xs, xs[:, 0] > 0)
    path = tmp_path / "m.onlearn"
    assert client.export_model("m", path)["size"] == path.stat().st_size > 4 << 20
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert client.import_model("copy", str(path))["learned"] == 1500
    assert client.predict_many("copy", xs[:9], top=2) == client.predict_many("m", xs[:9], top=2)


def test_an_import_survives_repeated_pieces_and_only_the_last_has_once(relay, client):
    client.learn("m", [0.5] * 200, "a")
    client.export_model("m", file := io.BytesIO())
    file.seek(0)
    relay.faults += ["pass", "busy"]
    with Client(relay.endpoint, limits=Limits(request_bytes=600)) as small:
        assert small.import_model("copy", file)["learned"] == 1
    *earlier, last = relay.requests
    assert len(earlier) > 2
    assert "once" in last
    assert not any("once" in request for request in earlier)


def test_a_failed_export_leaves_the_old_file_and_nothing_else(client, tmp_path):
    path = tmp_path / "m.onlearn"
    path.write_text("old")
    with pytest.raises(errors.UnknownModel):
        client.export_model("other", path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_empty_file_is_not_a_model(client):
    with pytest.raises(errors.Invalid):
        client.import_model("copy", io.BytesIO())
