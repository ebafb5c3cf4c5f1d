"""Stands between a client and a real daemon, to record requests and to spoil chosen ones."""

import threading
import time
from collections import deque

import msgpack
import zmq


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.005)


class Relay:
    """`faults` says what happens to the next requests, one each; the others pass.

    "busy" refuses the request and "swallow" drops it. The rest let the daemon apply it, and then "lose" drops
    the reply, "storage" turns it into that error, and "delay" keeps it until `release` is set.
    """

    def __init__(self, daemon_endpoint):
        self.requests = []
        self.faults = deque()
        self.spoiled = 0
        self.release = threading.Event()
        self._stop = threading.Event()
        self._delayed = []
        self._context = zmq.Context()
        self._front = self._context.socket(zmq.ROUTER)
        self._back = self._context.socket(zmq.DEALER)
        self.endpoint = f"tcp://127.0.0.1:{self._front.bind_to_random_port('tcp://127.0.0.1')}"
        self._back.connect(daemon_endpoint)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        self._context.destroy(linger=0)

    def _run(self):
        while not self._stop.is_set():
            readable, _, _ = zmq.select([self._front, self._back], [], [], 0.01)
            if self._front in readable:
                self._on_request(self._front.recv_multipart())
            if self._back in readable:
                self._on_reply(*self._back.recv_multipart())
            while self._delayed and self.release.is_set():
                self._front.send_multipart(self._delayed.pop(0))

    def _on_request(self, frames):
        self.requests.append(msgpack.unpackb(frames[-1]))
        fault = self.faults.popleft() if self.faults else "pass"
        if fault == "busy":
            self._refuse(frames, fault)
        elif fault != "swallow":
            self._back.send_multipart([fault.encode(), *frames])

    def _on_reply(self, fault, *frames):
        if fault == b"pass":
            self._front.send_multipart(frames)
            return
        if fault == b"storage":
            self._refuse(frames, "storage")
        elif fault == b"delay":
            self._delayed.append(frames)
        self.spoiled += 1

    def _refuse(self, frames, code):
        reply = {"ok": False, "error": {"code": code, "message": f"the relay says {code}"}}
        self._front.send_multipart([*frames[:-1], msgpack.packb(reply)])
