"""What can be checked of the KubeRay example without Kubernetes."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys

import click
import pytest
import yaml

from onlearn.cli.commands.cluster import cluster_command as command
from onlearn.server.settings import read_settings
from tests.support.daemons import ROOT

DOCKERFILE = (ROOT / "deploy/kuberay/Dockerfile").read_text()
_, RAY = yaml.safe_load_all((ROOT / "deploy/kuberay/cluster.yaml").read_text())
HEAD, (WORKERS,) = RAY["spec"]["headGroupSpec"], RAY["spec"]["workerGroupSpecs"]


def documented(name):
    """The options of the guide's `onlearn cluster` command for Kubernetes, as the real one reads them."""
    (line,) = re.findall(
        rf"kubectl exec .* onlearn cluster {name} (.*)", (ROOT / "docs/scaling.md").read_text()
    )
    return command.get_command(click.Context(command), name).make_context(name, shlex.split(line)).params


@pytest.mark.parametrize("group", [HEAD, WORKERS], ids=["head", "workers"])
def test_every_pod_has_the_guides_folders_and_real_settings(group):
    pod, options = group["template"]["spec"], documented("up")
    (container,) = pod["containers"]
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert {str(options["root"].parent), str(options["keys"])} == mounts
    read_settings(None, {each["name"]: each.get("value", "") for each in container["env"]}, {})
    assert pod["enableServiceLinks"] is False
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("group", [HEAD, WORKERS], ids=["head", "workers"])
def test_every_pod_hands_the_shared_volume_to_its_user(group, tmp_path):
    pod = group["template"]["spec"]
    (start,) = pod["initContainers"]
    *command, volume = start["command"]
    assert [mount["mountPath"] for mount in start["volumeMounts"]] == [volume]
    subprocess.run([*command, tmp_path], check=True)
    assert tmp_path.stat().st_uid == pod["securityContext"]["runAsUser"]
    assert "fsGroup" not in pod["securityContext"]


def test_the_shards_fit_with_one_worker_gone():
    options = documented("up")
    room = (WORKERS["replicas"] - 1) * int(WORKERS["rayStartParams"]["num-cpus"])
    assert options["shards"] * options["cpus"] <= room


@pytest.mark.skipif(
    importlib.util.find_spec("ray") is None, reason="needs Ray: pip install 'onlearn[cluster]'"
)
def test_ray_knows_the_start_parameters():
    program = "from ray.scripts.scripts import start; print(*(name for p in start.params for name in p.opts))"
    known = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {f"--{name}" for group in (HEAD, WORKERS) for name in group["rayStartParams"]} <= set(known)
