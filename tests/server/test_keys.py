import json
import stat
import subprocess
import sys
from contextlib import closing

import msgpack
import msgspec
import pytest
import zmq

from onlearn import Client, errors
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.requests import ModelRequest
from onlearn.server.auth.keyring import BadKeys, Keyring
from onlearn.testing import Daemon
from tests.support.daemons import Bare, events, eventually

PREDICT = {"ping", "predict", "predict_many", "append", "discard"}
ALLOWED = {
    "predict": PREDICT,
    "learn": PREDICT
    | {"learn", "learn_many", "feedback", "feedback_many", "observe", "observe_many", "describe"},
    "admin": set(REQUESTS),
}
FIELDS = {
    "model": "absent",
    "to": "other",
    "extractor": "text",
    "x": "a",
    "y": "a",
    "xs": ["a"],
    "ys": ["a"],
    "id": "a",
    "ids": ["a"],
    "cluster": 0,
    "label": "a",
    "transfer": "t",
    "data": b"",
}


def well_formed(op, **fields):
    """With the fields that it needs, and no others."""
    kind = REQUESTS[op]
    needed = {field.name for field in msgspec.structs.fields(kind) if field.required}
    return {"op": op, **{name: value for name, value in (FIELDS | fields).items() if name in needed}}


class Locked:
    def __init__(self, folder):
        self.folder, self.keyring = folder, Keyring(folder / "keys")
        self.make("first", "admin")
        arguments = [
            "--keys",
            str(folder / "keys"),
            "--listen",
            "tcp://127.0.0.1:*",
            "--summary-seconds",
            "0.2",
        ]
        self.daemon = Daemon(folder / "data", arguments)

    def make(self, name, role, prefix=""):
        self.keyring.make(name, role, prefix, self.folder / name)
        return self.folder / name

    @property
    def endpoint(self):
        return events(self.daemon, "ready")[0]["endpoints"][1]

    def client(self, name, role, prefix=""):
        return Client(self.endpoint, key=self.make(name, role, prefix), wait=60)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    running = Locked(tmp_path_factory.mktemp("keys"))
    with running.daemon:
        yield running


def outcome(client, request):
    try:
        client.request(**request)
    except errors.OnlearnError as error:
        return error.code
    return "ok"


@pytest.mark.parametrize("role", ALLOWED)
def test_each_role_may_do_its_operations_and_no_others(locked, role):
    with locked.client(f"the {role}", role) as client:
        outcomes = {op: outcome(client, well_formed(op, model=f"{role} {op}")) for op in REQUESTS}
    assert {op for op, code in outcomes.items() if code != "forbidden"} == ALLOWED[role]
    assert set(outcomes.values()) <= {"ok", "forbidden", "unknown_model"}


def test_without_a_key_or_with_an_unknown_one_no_operation_arrives(locked, tmp_path):
    stranger = json.loads(locked.make("model for a forgery", "admin").read_text())
    stranger["public"], stranger["secret"] = (half.decode() for half in zmq.curve_keypair())
    (tmp_path / "unknown").write_text(json.dumps(stranger))
    Keyring(tmp_path / "keys").make("foreign", "admin", "", tmp_path / "foreign")
    with Client(locked.daemon.endpoint) as owner:
        before = owner.stats()
        for key, cause in [
            (None, "needs a key"),
            ("unknown", "does not know"),
            ("foreign", "another daemon"),
        ]:
            with Client(locked.endpoint, key=key and tmp_path / key, wait=60) as client:
                for op in REQUESTS if key != "foreign" else ["ping"]:
                    with pytest.raises((errors.Forbidden, errors.Unreachable), match=cause):
                        client.request(**well_formed(op))
        after = owner.stats()
    assert after["errors"] == before["errors"]
    assert sum(after["requests"].values()) == sum(before["requests"].values()) + 1
    assert events(locked.daemon, "connection_refused")[0]["address"] == "127.0.0.1"


def test_a_revoked_key_stops_at_once_on_open_and_new_connections(locked):
    with locked.client("stolen", "admin") as client:
        client.create("inbox", "text", "naive_bayes")
        with locked.client("honest", "learn") as honest:
            honest.learn("inbox", "lunch", "ham")
        client.learn("inbox", "pills", "ham")
        client.predict("inbox", "more pills", id="held")
        locked.keyring.revoke("stolen")
        assert {outcome(client, well_formed(op, model="inbox")) for op in REQUESTS} == {"forbidden"}
    with Client(locked.endpoint, key=locked.folder / "stolen", wait=60) as client:
        assert {outcome(client, well_formed(op)) for op in REQUESTS} == {"forbidden"}
    with Client(locked.daemon.endpoint) as owner:
        assert [entry["key"] for entry in owner.history("inbox")["samples"]] == ["honest", "stolen"]
        forgotten = owner.forget("inbox", key="stolen")
        assert (forgotten["forgotten"], forgotten["held"]) == (1, 1)
        assert [entry["x"] for entry in owner.history("inbox")["samples"]] == ["lunch"]
    assert [
        entry["key"] for entry in events(locked.daemon, "model_created") if entry["model"] == "inbox"
    ] == ["stolen"]
    assert {"key": "stolen", "code": "forbidden"}.items() <= events(locked.daemon, "request_refused")[
        -1
    ].items()
    with pytest.raises(BadKeys, match="is, or was"):
        locked.make("stolen", "admin")


def test_a_confined_key_neither_reaches_nor_lists_other_models(locked, tmp_path):
    with Client(locked.daemon.endpoint) as owner, locked.client("tenant", "admin", "acme/") as tenant:
        owner.create("secret", "text", "naive_bayes")
        owner.learn("secret", "a", "b")
        owner.fork("secret", "acme/copy", follow=True)
        tenant.create("acme/own", "text", "naive_bayes")
        tenant.export_model("acme/own", tmp_path / "file")
        on_models = [op for op, kind in REQUESTS.items() if issubclass(kind, ModelRequest)]
        attempts = [
            *(
                well_formed(op, model=name, to="acme/new")
                for op in on_models
                for name in ("secret", "absent")
            ),
            {"op": "fork", "model": "acme/own", "to": "outside"},
            {"op": "rename", "model": "acme/own", "to": "outside"},
            {"op": "rename", "model": "acme/own", "to": "secret", "swap": True},
            {"op": "receipts"},
        ]
        assert {outcome(tenant, attempt) for attempt in attempts} == {"forbidden"}
        tenant.import_model("acme/imported", tmp_path / "file")
        seen = [tenant.models(), tenant.models(prefix="s"), tenant.stats(), tenant.describe("acme/copy")]
        assert [entry["model"] for entry in seen[0]["models"]] == ["acme/copy", "acme/imported", "acme/own"]
        assert "secret" not in repr(seen)


def test_once_records_are_separate_per_key(locked):
    with locked.client("one", "admin") as one, locked.client("two", "admin") as two:
        one.create("counted", "text", "naive_bayes")
        lesson = {"model": "counted", "x": "a", "y": "b", "once": ["same", 1]}
        replies = [client.request("learn", **lesson) for client in (one, two, one, two)]
    assert [reply.get("seq") for reply in replies] == [1, 2, None, None]


def test_a_damaged_list_of_keys_admits_nobody_until_it_is_mended(locked):
    with locked.client("patient", "predict") as client:
        client.ping()
        good = locked.keyring.clients_file.read_bytes()
        locked.keyring.clients_file.write_bytes(good[:-20])
        assert outcome(client, {"op": "ping"}) == "forbidden"
        locked.keyring.clients_file.write_bytes(good)
        assert outcome(client, {"op": "ping"}) == "ok"
    assert "damaged" in eventually(lambda: events(locked.daemon, "keys_unreadable"))[0]["cause"]


def test_a_client_of_pyzmq_alone_connects_with_the_key_file(locked):
    key = json.loads(locked.make("bare", "predict").read_text())
    with zmq.Context.instance().socket(zmq.REQ) as socket, closing(Bare(locked.daemon.endpoint)) as local:
        socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = (
            key[name].encode() for name in ("server", "public", "secret")
        )
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(locked.endpoint)
        socket.send(msgpack.packb({"op": "ping"}))
        assert msgpack.unpackb(socket.recv())["ok"]
        assert local.outcome(op="models") == "ok"


def test_the_commands_make_private_files_and_use_them(locked, tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "onlearn", *map(str, arguments)], umask=0, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    run("keys", "make", "new", "--role", "learn", "--keys", tmp_path / "keys", "--out", tmp_path / "new")
    for path in tmp_path.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    secret = json.loads((tmp_path / "new").read_text())["secret"]
    assert secret not in (tmp_path / "keys/clients.json").read_text()

    folder, ping = (
        ("--keys", locked.keyring.folder),
        ("ping", "--wait", 60, "--connect", locked.endpoint, "--key"),
    )
    assert "exists" in run(
        "keys", "make", "typed", "--role", "admin", *folder, "--out", tmp_path / "new", status=1
    )
    run("keys", "make", "typed", "--role", "admin", *folder, "--out", tmp_path / "typed")
    run(*ping, tmp_path / "typed")
    assert "did you mean 'typed'" in run("keys", "revoke", "typd", *folder, status=1)
    run("keys", "revoke", "typed", *folder)
    assert json.loads(run("keys", "list", *folder, "--json").splitlines()[-1])["revoked"]
    assert "revoked" in run(*ping, tmp_path / "typed", status=1)
    assert "not a client's key" in run(*ping, locked.keyring.clients_file, status=2)


def test_a_key_is_enforced_on_the_daemons_own_socket_too(locked):
    with Client(locked.daemon.endpoint, key=locked.make("local", "predict")) as client:
        outcomes = {op: outcome(client, well_formed(op)) for op in REQUESTS}
        assert {op for op, code in outcomes.items() if code != "forbidden"} == PREDICT
        locked.keyring.revoke("local")
        assert outcome(client, {"op": "ping"}) == "forbidden"


def test_a_daemon_without_keys_refuses_a_client_that_gives_one(locked, onlearn_daemon, monkeypatch):
    monkeypatch.setenv("ONLEARN_KEY", str(locked.make("elsewhere", "predict")))
    with Client(onlearn_daemon.endpoint) as client, pytest.raises(errors.Forbidden, match="--keys"):
        client.models()


def test_one_key_cannot_replace_or_discard_what_another_holds(locked):
    with (
        Client(locked.daemon.endpoint) as owner,
        locked.client("holder", "predict") as holder,
        locked.client("other", "learn") as other,
    ):
        owner.create("holding", "text")
        holder.predict("holding", "draft", id="1"), holder.predict("holding", "mine", id="1")
        for request in (
            {"op": "predict", "x": "theirs", "id": "1"},
            {"op": "predict_many", "xs": ["theirs"], "ids": ["1"]},
            {"op": "append", "x": "theirs", "id": "1", "at": 0},
            {"op": "discard", "id": "1"},
        ):
            assert outcome(other, {**request, "model": "holding"}) == "forbidden"
        other.feedback("holding", "1", "a")
        assert [sample["x"] for sample in owner.history("holding")["samples"]] == ["mine"]
