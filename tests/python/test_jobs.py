import json
import math
import subprocess
import sys

import numpy as np
import pytest

import offload
from cli import command

SHORT = {"rounds.count": 3, "rounds.matrices": 2}


def of_kind(kind, events):
    return [event for event in events if event["event"] == kind]


def test_version_and_devices_are_those_of_the_command():
    assert command.offload("--version").stdout.split()[1] == offload.__version__
    # In a new process, since the conformance suite gives this one another device.
    script = "import json, offload; print(json.dumps(offload.devices()))"
    listed = subprocess.check_output([sys.executable, "-c", script], timeout=60)
    assert json.loads(listed) == command.events("devices")


def test_events_are_those_of_the_command():
    seen = []
    ours = offload.run(command.EXAMPLE, device="cpu", settings=SHORT, on_event=seen.append)
    options = [f"--set={path}={value}" for path, value in SHORT.items()]
    theirs = command.events(command.EXAMPLE, "--device=cpu", *options)
    assert [list(event) for event in ours] == [list(event) for event in theirs]
    assert seen == ours
    for found, right in zip(of_kind("result", ours), of_kind("result", theirs), strict=True):
        assert found["values"]["total"] == complex(*right["values"]["total"].values())
        assert found["values"]["peak"] == right["values"]["peak"]
        assert type(found["values"]["peak"]) is np.float32


def test_settings_take_python_values(tmp_path):
    x = np.arange(6, dtype="f").reshape(2, 3)
    np.save(tmp_path / 'a "é".npy', x)
    job = command.write_job('formula = "1";', path=tmp_path / "job.cfg")
    settings = {
        "rounds.inputs": {"x": tmp_path / 'a "é".npy', "w": {"per_round": np.array([2.5, -1])}},
        "rounds.inputs.z": 1 + 2j,
        "rounds.count": np.int64(2),
        "rounds.formula": "y = x * w; peak = max(y); turned = z * 1j",
        "rounds.results": ["y", "peak", "turned"],
    }
    events = offload.run(job, device=offload.Device("cpu", threads=1), settings=settings)
    first, second = (event["values"] for event in of_kind("result", events))
    np.testing.assert_array_equal([first["y"], second["y"]], [2.5 * x, -x])
    assert first["turned"] == -2 + 1j
    assert math.isnan(of_kind("round", events)[0]["summary"]["peak"]["stderr"])


def test_an_exception_in_on_event_stops_a_job_that_then_resumes(tmp_path):
    def stop(event):
        if event["event"] == "round":
            raise LookupError

    with pytest.raises(LookupError):
        offload.run(command.EXAMPLE, settings=SHORT, out=tmp_path, on_event=stop)
    with pytest.warns(offload.Notice, match="resuming"):
        events = offload.run(command.EXAMPLE, settings=SHORT, out=tmp_path, resume=True)
    resumed = [event.get("resumed", False) for event in of_kind("result", events)]
    assert resumed == [True] * 2 + [False] * 4


def test_errors_have_the_words_of_the_command(tmp_path):
    job = command.write_job("cuont = 2;", path=tmp_path / "job.cfg")
    with pytest.raises(ValueError, match="cuont") as caught:
        offload.run(job)
    assert command.offload(job, status=2).stderr == f"offload: error: {caught.value}\n"
    with pytest.raises(ValueError, match='did you mean "threads"'):
        offload.run(command.EXAMPLE, treads=2)


def test_notices_are_warnings_at_the_line_of_the_call():
    with pytest.warns(offload.Notice, match="runs once") as caught:
        offload.run(command.EXAMPLE, device="cpu", settings=SHORT, runs=2)
    assert caught[0].filename == __file__
