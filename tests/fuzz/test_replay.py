"""The seeds, and every input that has ever broken a parser, go through the fuzz targets."""

import os
import subprocess
from pathlib import Path

import pytest

from cli.command import OFFLOAD

from .seeds import TARGETS, write_seeds

REPLAY = OFFLOAD.parent / "tests" / "fuzz" / "fuzz_replay"
FINDINGS = Path(__file__).with_name("findings")

pytestmark = pytest.mark.skipif(
    not REPLAY.exists(),
    reason="needs the target fuzz_replay, of a build with -DOFFLOAD_TESTS=ON",
)


def verdicts(target, *paths):
    done = subprocess.run(
        [REPLAY, target, *paths], capture_output=True, text=True, errors="replace", timeout=60
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return [line.split(": ", 1)[1] for line in done.stdout.split("\n")[:-1]]


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_get_past_every_check(target, tmp_path):
    seeds = write_seeds(target, tmp_path)
    assert verdicts(target, *seeds) == ["accepted"] * len(seeds)


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*/*/*")), ids=lambda path: path.name)
def test_past_finding(path):
    """It lies in findings/TARGET/VERDICT."""
    (verdict,) = verdicts(path.parents[1].name, path)
    assert verdict.startswith(path.parent.name)


def test_job_cannot_lead_out_of_the_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")  # opening it would never end
    jobs = [
        f'@include "{tmp_path}/pipe"',
        '@include "../pipe"',
        '\f\fgemm={ @include "pipe" }',
        f'gemm = {{ a = "{tmp_path}/pipe"; b = "../pipe"; }};',
    ]
    for number, job in enumerate(jobs):
        Path(str(number)).write_text(job)
    *includes, paths = verdicts("job", *map(str, range(len(jobs))))
    assert all(verdict.endswith("is outside the scratch folder") for verdict in includes)
    assert paths == "accepted"
    assert not list(tmp_path.glob("offload-fuzz-*"))
