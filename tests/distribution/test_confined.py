"""The app runs as it must in a container on a cluster. Linux namespaces stand in for one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Everything before -- becomes read-only, and the rest runs as a user who has no account.
_CONFINE = """
while [ "$1" != -- ]; do mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"; shift; done
exec unshare --map-user=54321 --map-group=54321 "$@"
"""
_LEVELS = """
import sys
from bids_app.cli.app import main
dataset, out, *options = sys.argv[1:]
group = [dataset, out, "group", "--n-permutations", "19"]
sys.exit(main([dataset, out, "participant", *options]) or main(group))
"""


@pytest.fixture
def confined(tmp_path):
    """Run Python with no network, no account, and a read-only HOME, installation and inputs."""
    home = tmp_path / "home"
    home.mkdir()
    folders = [home, sys.prefix, Path(__file__).parents[2]]

    def run(code, *arguments, read_only=(), **environment):
        command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", _CONFINE, "sh"]
        command += [*folders, *read_only, "--", sys.executable, "-c", code, *arguments]
        environment |= {k: os.environ[k] for k in ("PATH", "OMP_NUM_THREADS") if k in os.environ}
        environment["HOME"] = home
        return subprocess.run(command, capture_output=True, text=True, env=environment, cwd="/")

    if not shutil.which("unshare"):
        pytest.skip("there is no unshare command")
    if (probe := run("pass")).returncode:
        pytest.skip(f"this machine forbids the namespaces: {probe.stderr.strip()}")
    return run


def test_the_confinement_is_real(confined):
    code = (
        "import os, socket, sys; "
        "print(os.getuid(), socket.if_nameindex(), "
        "[os.access(p, os.W_OK) for p in (os.environ['HOME'], sys.prefix)])"
    )
    assert confined(code).stdout.strip() == "54321 [(1, 'lo')] [False, False]"


@pytest.mark.parametrize(
    "kind",
    ["parcel", *(pytest.param(k, marks=pytest.mark.slow) for k in ("gaze", "surface", "volume"))],
)
def test_both_levels_run_with_their_defaults(kind, confined, simulated, model_cache, tmp_path):
    dataset, out = simulated(kind), tmp_path / "out"
    ran = confined(_LEVELS, dataset, out, read_only=[dataset, model_cache], HF_HOME=model_cache)
    assert ran.returncode == 0, ran.stderr
    assert list(out.glob("group/task-story_*.tsv"))
    assert (out / "group.html").exists()
    assert not any(noise in ran.stderr for noise in ("Traceback", "Retrying", "Read-only"))
