"""The least that a Python server can do to learn durably: `bare.py ENDPOINT FILE`.

It has ten labels and one linear rule, and no checks, scaling, probabilities, metrics, ids or threads. Lessons
are synced to a preallocated file that nothing reads. So it bounds what any tuning of the daemon could give.
"""

import os
import sys
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import zmq
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from onlearn.protocol.arrays import unpack_array
from onlearn.sdk import summing_kernel

_LABELS, _RATE, _FILE_BYTES, _MOST_JOINED = 10, 0.001, 32 << 20, 512
_NO_WAIT, _MORE = int(zmq.DONTWAIT), int(zmq.SNDMORE)


class Request(Struct):
    op: str
    x: list[float] = []
    y: int = 0
    xs: Any = None
    ys: Any = None


@summing_kernel
def _learn(weights: NDArray[Any], xs: NDArray[Any], ys: NDArray[Any], scores: NDArray[Any]) -> None:
    for at in range(len(xs)):
        for label in range(_LABELS):
            score = 0.0
            for column in range(xs.shape[1]):
                score += weights[label, column] * xs[at, column]
            scores[at, label], step = score, _RATE * ((ys[at] == label) - score)
            for column in range(xs.shape[1]):
                weights[label, column] += step * xs[at, column]


class Bare:
    def __init__(self, path: str) -> None:
        self._weights: dict[int, Any] = {}
        self._file, self._written = os.open(path, os.O_WRONLY | os.O_CREAT), 0
        os.write(self._file, bytes(_FILE_BYTES))
        os.fsync(self._file)

    def answer(self, messages: list[bytes], requests: list[Request]) -> list[dict[str, Any]]:
        """They are all of one kind."""
        if requests[0].op == "predict":
            return [
                {"ok": True, "label": int((self._of(len(each.x)) @ each.x).argmax())} for each in requests
            ]
        if requests[0].op == "learn":
            xs, ys = np.array([each.x for each in requests]), np.array([each.y for each in requests])
            replies = [{"ok": True, "label": label} for label in self._teach(xs, ys)]
        else:
            replies = [
                {"ok": True, "labels": self._teach(unpack_array(each.xs), unpack_array(each.ys))}
                for each in requests
            ]
        self._save(b"".join(messages))
        return replies

    def _of(self, width: int) -> Any:
        if width not in self._weights:
            self._weights[width] = np.zeros((_LABELS, width))
        return self._weights[width]

    def _teach(self, xs: Any, ys: Any) -> Any:
        _learn(self._of(xs.shape[1]), xs, ys, scores := np.empty((len(xs), _LABELS)))
        return scores.argmax(axis=1).tolist()

    def _save(self, data: bytes) -> None:
        start = self._written if self._written + len(data) + 4 <= _FILE_BYTES else 0
        self._written = start + os.pwritev(self._file, [zlib.crc32(data).to_bytes(4), data], start)
        os.fdatasync(self._file)


def main() -> None:
    socket, bare, decode = (
        zmq.Context().socket(zmq.ROUTER),
        Bare(sys.argv[2]),
        msgpack.Decoder(Request).decode,
    )
    socket.sndhwm = socket.rcvhwm = 0
    socket.bind(sys.argv[1])
    receive, send = socket.recv, super(zmq.Socket, socket).send
    while True:
        senders, messages = [receive()], [receive()]
        with suppress(zmq.Again):
            while len(messages) < _MOST_JOINED:
                senders.append(receive(_NO_WAIT))
                messages.append(receive())
        for sender, reply in zip(senders, bare.answer(messages, list(map(decode, messages))), strict=True):
            send(sender, _MORE)
            send(msgpack.encode(reply))


if __name__ == "__main__":
    main()
