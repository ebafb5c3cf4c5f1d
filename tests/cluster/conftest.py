import pytest

from tests.cluster.local import LocalCluster


@pytest.fixture
def cluster(tmp_path):
    """One that is not made yet."""
    with LocalCluster(tmp_path / "cluster") as local:
        yield local
