"""A client made of pyzmq and msgpack alone, so that the tests see what a stranger's client would."""

import struct
import uuid

import msgpack
import zmq

SOCKETS = ("req", "req_correlate", "dealer")
# Long enough for a first request that compiles kernels on a busy machine.
PATIENCE_MS = 120_000
FORMATS = {"float32": "f", "float64": "d", "uint8": "B", "int32": "i", "int64": "q"}

NOTES = [
    ("cheap pills for sale", "spam"),
    ("lunch at noon", "ham"),
    ("your invoice is attached", "bill"),
    ("cheap watches for you", "spam"),
    ("see you at lunch", "ham"),
    ("invoice for the month", "bill"),
]
PROBES = ["cheap lunch", "the invoice", "pills at noon for you", "nothing known"]


def unique():
    return uuid.uuid4().hex


def packed(dtype, rows):
    shape, flat = [len(rows)], rows
    while flat and isinstance(flat[0], list):
        shape.append(len(flat[0]))
        flat = [number for row in flat for number in row]
    return {"dtype": dtype, "shape": shape, "data": struct.pack(f"<{len(flat)}{FORMATS[dtype]}", *flat)}


def columns(pairs):
    return {"xs": [x for x, _ in pairs], "ys": [y for _, y in pairs]}


def error_of(reply, code):
    assert reply["ok"] is False, reply
    assert reply["error"]["code"] == code, reply
    assert reply["error"]["message"]
    return reply["error"]


class Connection:
    def __init__(self, endpoint, kind="dealer"):
        self.socket = zmq.Context.instance().socket(zmq.DEALER if kind == "dealer" else zmq.REQ)
        self.socket.linger = 0
        self.socket.rcvtimeo = self.socket.sndtimeo = PATIENCE_MS
        if kind == "req_correlate":
            self.socket.req_correlate = self.socket.req_relaxed = 1
        self.socket.connect(endpoint)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, **request):
        self.socket.send(msgpack.packb(request))

    def receive(self):
        (frame,) = self.socket.recv_multipart()
        return msgpack.unpackb(frame)

    def exchange(self, frame):
        self.socket.send(frame)
        return self.receive()

    def ask(self, op, **fields):
        self.send(op=op, **fields)
        return self.receive()

    def ok(self, op, **fields):
        reply = self.ask(op, **fields)
        assert reply["ok"] is True, reply
        return reply

    def refused(self, code, op, **fields):
        return error_of(self.ask(op, **fields), code)

    def pipeline(self, requests):
        """Sends all before reading any, and gives the replies in the order of the requests."""
        for ref, request in enumerate(requests):
            self.send(**request, ref=ref)
        replies = sorted((self.receive() for _ in requests), key=lambda reply: reply["ref"])
        assert [reply.pop("ref") for reply in replies] == list(range(len(requests)))
        return replies

    def model(self, extractor="text", learner="naive_bayes", **fields):
        name = unique()
        assert (
            self.ok("create", model=name, extractor=extractor, learner=learner, **fields)["created"] is True
        )
        return Model(self, name)

    def taught(self, **fields):
        """A model that has learned `NOTES` under the ids n0, n1 and so on."""
        model = self.model(**fields)
        model.learn_many(**columns(NOTES), ids=[f"n{number}" for number in range(len(NOTES))])
        return model


class Model:
    """Any other attribute is an operation on this model that must succeed."""

    def __init__(self, connection, name):
        self.connection = connection
        self.name = name

    def __getattr__(self, op):
        if op.startswith("_"):
            raise AttributeError(op)
        return lambda **fields: self.connection.ok(op, model=self.name, **fields)

    def refused(self, code, op, **fields):
        """The error, once it is shown that nothing changed."""
        before = self.everything()
        error = self.connection.refused(code, op, model=self.name, **fields)
        assert self.everything() == before
        return error

    def everything(self):
        described = self.describe()
        # It falls by itself, as held samples reach the disk.
        del described["memory"]
        return described, self.history(), self.held()

    def counts(self):
        return {label: count for label, count in self.describe()["labels"] if count}

    def held_ids(self, **fields):
        return [sample["id"] for sample in self.held(**fields)["samples"]]

    def opinions(self, xs=PROBES):
        """Every probability that it gives these samples, in a form that `pytest.approx` compares."""
        rows = self.predict_many(xs=xs, top=1_000)["scores"]
        return {(number, label): score for number, row in enumerate(rows) for label, score in row}
