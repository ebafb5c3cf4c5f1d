"""The least that a ZeroMQ server can do: `echo.py ENDPOINT [DATABASE]`. With a database, it commits first."""

import sqlite3
import sys

import zmq

socket = zmq.Context().socket(zmq.ROUTER)
socket.bind(sys.argv[1])
database = sqlite3.connect(sys.argv[2]) if sys.argv[2:] else None
if database:
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (body)")
while True:
    frames = socket.recv_multipart()
    if database:
        database.execute("INSERT INTO rows VALUES (?)", frames[-1:])
        database.commit()
    socket.send_multipart(frames)
