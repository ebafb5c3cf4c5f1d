"""Fixtures for the tests of files."""

from pathlib import Path

import pytest


@pytest.fixture
def learn(onlearn, client):
    """Teaches a file to the model "m", which is made if need be."""

    def learn(content, *options, extractor="record", name="f.csv", status=0):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if not client.models()["models"]:
            client.create("m", extractor, "widrow_hoff")
        return onlearn("learn", "m", name, *options, status=status)

    return learn


@pytest.fixture
def lessons(onlearn):
    return lambda: [(row["x"], row["y"]) for row in onlearn.json("history", "m")]
