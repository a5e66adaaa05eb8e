"""A formula's own bitstream, from `offload emit` to the simulated board."""

from pathlib import Path

import numpy as np
import pytest

from cli.command import offload, parse_events, write_job

from .lab import build, failure, four_equal_dies

CHOSEN = "runs on the pipeline made for its formula, bits/u250-formula-"


def run(job, *arguments, **options):
    done = offload(job, "--json", "--device", "fpga", *arguments, **options)
    return next(e["values"] for e in parse_events(done.stdout) if "values" in e), done.stderr


def test_a_pipeline_is_preferred_for_its_formula_alone(copied, monkeypatch):
    x = np.random.default_rng(1).uniform(1, 2, (300, 1001)).astype("f")
    np.save("x.npy", x)
    x = x.astype("d")
    formula = 'formula = "total = sum(x * x); top = argmax(x / total)";'
    job = write_job(f'inputs = {{ x = "x.npy"; }}; {formula}')
    wanted = {"total": pytest.approx((x * x).sum(), 1e-6), "top": x.argmax()}
    build("u250", kernel=offload("emit", "--target", "hls", job).stdout)
    (pipeline,) = copied.parent.glob("*formula*.xclbin")

    values, notices = run(job, "--device-memory", "8M")
    assert values == wanted
    assert CHOSEN in notices

    other = (job, "--set", "rounds.formula=low = min(x)")
    values, notices = run(*other)
    assert values == {"low": x.min()}
    assert "runs on the engine" in notices
    assert "pipeline of another formula" in failure(*other, "--bitstream", pipeline, status=2)

    values, notices = run(job, "--set", "rounds.formula=histogram(x, bins=2, range=(0, 2))[0]")
    assert values == {"result": [0, x.size]}
    assert "runs on the engine: a pipeline cannot make a histogram" in notices

    monkeypatch.setenv("OFFLOAD_FPGA_PIPELINE", "0")
    values, notices = run(job)
    assert values == wanted
    assert "pipeline" not in notices
    assert CHOSEN in run(job, "--bitstream", pipeline)[1]

    # It needs no engine beside it, and looking at a live job takes none of its frames.
    monkeypatch.delenv("OFFLOAD_FPGA_PIPELINE")
    copied.unlink()
    frames = 'x = { file = "-"; dtype = "float32"; shape = [300, 1001]; };'
    x.astype("f").tofile("frames")
    with Path("frames").open() as stream:
        values, notices = run(write_job(f"inputs = {{ {frames} }}; {formula}"), stdin=stream)
    assert values == wanted
    assert CHOSEN in notices


def test_an_outdated_pipeline_is_passed_over_with_the_command_that_rebuilds_it(copied):
    job = write_job('shape = 8; inputs = { x = { random = "uniform"; }; }; formula = "sum(x)";')
    build("u250", kernel=offload("emit", "--target", "hls", job).stdout)
    (manifest,) = copied.parent.glob("*formula*.manifest")
    heading = manifest.read_text().split("\n\n")[0]
    manifest.write_text(heading + "\n\n" + four_equal_dies().read_text())
    notices = run(job)[1]
    assert "runs on the engine" in notices
    assert "--target bitstream-u250`, configured with -DOFFLOAD_BITSTREAM_SOURCE=" in notices
