"""Outputs pass the BIDS validator, and .bidsignore hides nothing that it would accept."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

KINDS = [
    "parcel",
    "gaze",
    pytest.param("surface", marks=pytest.mark.slow),
    pytest.param("volume", marks=pytest.mark.slow),
]


@pytest.fixture
def validate(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (validator := shutil.which("bids-validator-deno", path=path)):
        pytest.skip("bids-validator-deno is not installed")
    settings = {"PATH": path, "DENO_DIR": str(tmp_path / "deno"), "DENO_NO_UPDATE_CHECK": "1"}

    def run(folder):
        command = [validator, "--format", "json", folder]
        ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
        assert ran.stdout, ran.stderr
        report = json.loads(ran.stdout)
        errors = [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"]
        return [(e["code"], e.get("location")) for e in errors], report["summary"]["totalFiles"]

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_are_valid(kind, validate, simulated, app, tmp_path):
    dataset, out = simulated(kind), tmp_path / "out"
    options = ["--voxels"] * (kind == "volume")
    app(dataset, out, "participant", "--regressor", "position", *options)
    app(dataset, out, "group", "--n-permutations", 19)
    assert {"sub-01.html", "group.html"} <= {path.name for path in out.iterdir()}
    errors, n_checked = validate(out)
    assert errors == []

    (out / ".bidsignore").unlink()
    errors, n_files = validate(out)
    unnamed = [place for code, place in errors if code == "NOT_INCLUDED" and place[-1] != "/"]
    assert n_files - n_checked == len(unnamed)
