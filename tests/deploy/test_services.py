"""The units, and what can be checked of the container files without running them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from onlearn.cli.main import main
from onlearn.server.settings import read_settings
from tests.support.daemons import ROOT

DEPLOY = ROOT / "deploy"
UNITS = sorted((DEPLOY / "systemd").glob("*.service"))
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_VARIABLES = dict(re.findall(r"(ONLEARN_\w+)=(\S+)", DOCKERFILE))
BIN = Path(sys.executable).parent

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def parsed(arguments):
    """The options as the real command reads them. It raises on any that the command lacks."""
    command = main.get_command(click.Context(main), arguments[0])
    return command.make_context(arguments[0], list(arguments[1:])).params


@needs_systemd
def test_systemd_accepts_the_units_without_a_warning(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/onlearn/bin", str(BIN)))
    copies = [tmp_path / unit.name for unit in UNITS]
    done = subprocess.run(["systemd-analyze", "verify", *copies], capture_output=True, text=True)
    assert (len(UNITS), done.returncode) == (3, 0), done.stderr
    assert "onlearn" not in done.stderr


@needs_systemd
@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_rates_the_units_exposure_under_2_of_10(unit):
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_units_run_real_commands_that_find_the_daemon():
    settings = read_settings(DEPLOY / "systemd/onlearn.toml", {}, {})
    for unit in UNITS:
        text = unit.read_text()
        options = parsed(shlex.split(re.search(r"^ExecStart=\S+ (.*)", text, re.M)[1]))
        if "config" not in options:
            assert f"Environment=ONLEARN_ENDPOINT={settings.listen[0]}\n" in text


def test_the_image_copies_all_that_a_wheel_needs_and_its_page_too(tmp_path):
    for sources, target in re.findall(r"^COPY ([^-].*) /source/(\S*)", DOCKERFILE, re.M):
        for source in sources.split():
            assert f"!{source}\n" in (DEPLOY / "Dockerfile.dockerignore").read_text()
            if target:
                shutil.copytree(
                    ROOT / source, tmp_path / target, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / source, tmp_path)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert b"onlearn/gateways/console/page/index.html" in wheel.read_bytes()
    assert b"onlearn_plugins/linear/perceptron.py" in wheel.read_bytes()
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.M)


def check_containers(containers):
    """Each is its arguments, its variables and the folders that it mounts."""
    (arguments, variables, mounts), *gateways = containers
    assert arguments == ["serve"]
    settings = read_settings(None, IMAGE_VARIABLES | variables, {})
    endpoint = IMAGE_VARIABLES["ONLEARN_ENDPOINT"]
    socket_folder = str(Path(endpoint.removeprefix("ipc://")).parent)
    data_volume = str(Path(settings.data).parent)
    assert endpoint in settings.listen
    assert {socket_folder, data_volume, settings.keys or data_volume} <= mounts
    assert gateways
    for arguments, _, mounts in gateways:
        parsed(arguments)
        assert mounts == {socket_folder}


def test_the_compose_file_gives_real_settings_and_shares_only_the_socket():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    check_containers(
        (each["command"], each.get("environment", {}), {volume.split(":")[1] for volume in each["volumes"]})
        for each in services
    )
    assert {port.split(":")[0] for each in services for port in each.get("ports", [])} == {"127.0.0.1"}


def test_the_compose_file_needs_nothing_from_the_shell():
    text = (DEPLOY / "compose.yaml").read_text()
    (file,) = yaml.safe_load(text)["services"]["console"]["env_file"]
    assert "${" not in text and f"> deploy/{file}" in (ROOT / "docs/deploying.md").read_text()


def test_the_stateful_set_gives_real_settings_and_shares_only_the_socket():
    _, stateful_set = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    pod = stateful_set["spec"]["template"]["spec"]
    check_containers(
        (
            each["args"],
            {variable["name"]: variable.get("value") for variable in each["env"]},
            {mount["mountPath"] for mount in each["volumeMounts"]},
        )
        for each in pod["containers"]
    )
    assert pod["enableServiceLinks"] is False
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE


def test_the_runbooks_commands_undo_bad_lessons(onlearn_daemon, onlearn_client):
    onlearn_client.create("inbox", "vector", "widrow_hoff")
    onlearn_client.learn_many("inbox", [[1, 0], [0, 1]] * 425, ["ham", "spam"] * 425)
    onlearn_client.learn_many("inbox", [[1, 0], [0, 1]] * 50, ["spam", "ham"] * 50, user="prankster")
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/runbook.md").read_text(), re.S))
    env = {
        **os.environ,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "ONLEARN_ENDPOINT": onlearn_daemon.endpoint,
    }
    done = subprocess.run(["sh", "-e", "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    about = onlearn_client.describe("inbox")
    assert (about["learned"], about["paused"], about["alarms"]) == (850, False, [])
    assert onlearn_client.describe("inbox-before")["learned"] == 950
