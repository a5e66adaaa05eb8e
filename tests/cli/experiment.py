"""A small experiment, and what it means for a resumed run to equal an unbroken one."""

import io
from pathlib import Path

import numpy as np

from liboffload import GPU

from .command import events, listing, offload, parse_events, write_job

DEVICES = ["cpu", GPU, "fpga:emu"]
JOURNAL = Path("out/offload-run.journal")
MATRICES = 12


def write_experiment():
    for number in range(1, 6):
        np.save(f"w{number}.npy", np.float32(number / 7))
    return write_job("""count = 4; matrices = 3; shape = [32, 32]; growth = 2; save = ["y"];
        inputs = { x = { random = "uniform"; }; w = "w{round}.npy"; gain = 2.0; };
        formula = "y = gain * x * w; s = sum(y); z = s * 1j; n = sum(y > 0.1); v = max(y, axis=0)";
        results = ["s", "z", "n", "v"];""")


def record(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def results(found):
    return [event for event in found if event["event"] == "result"]


def numbers(found):
    return [(event["round"], event["matrix"]) for event in results(found)]


def resumed(found):
    return numbers([event for event in found if event.get("resumed")])


def table_numbers():
    rows = Path("out/results.csv").read_text().splitlines()[1:]
    return [tuple(map(int, row.split(",")[:2])) for row in rows]


def broken_run(*arguments, status, **options):
    """The events and the stderr of a run in out/ that ends early."""
    done = offload("--json", "--out", "out", *arguments, status=status, **options)
    whole_lines = done.stdout[: done.stdout.rfind("\n") + 1]
    return parse_events(whole_lines), done.stderr


def outcome(found, folder):
    fields = ("event", "round", "matrix", "values", "files", "shape", "passes", "summary")
    names = [name for name in listing(folder) if name.endswith((".npy", ".csv"))]
    files = {name: Path(folder, name).read_bytes() for name in names}
    lasting = [event for event in found if event["event"] != "model"]  # only of work that was done
    return [[event.get(field) for field in fields] for event in lasting], files


def resume_and_compare(*arguments, **options):
    """Finishes the run in out/, and returns the matrices that it did not compute again."""
    found = events(*arguments, "--out", "out", "--resume", **options)
    assert outcome(found, "out") == outcome(events(*arguments, "--out", "unbroken"), "unbroken")
    return resumed(found)
