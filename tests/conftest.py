import os

import pytest
from structlog.testing import capture_logs

from tests.support.rig import Rig

# For the daemons that tests start as users do.
os.environ["ONLEARN_COMPILE_AHEAD"] = "false"


@pytest.fixture(autouse=True)
def logs():
    """The events that the code in this process logs."""
    with capture_logs() as captured:
        yield captured


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "data") as running:
        yield running
