"""Runs the command under test, in the working folder."""

import json
import os
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OFFLOAD = Path(os.environ.get("OFFLOAD", ROOT / "build" / "offload")).resolve()
SAMPLES = ROOT / "tests" / "formats"
EXAMPLE = ROOT / "examples" / "round.cfg"


def offload(*arguments, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run(
        [OFFLOAD, *map(str, arguments)], text=True, errors="replace", timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    return done


def parse_events(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def events(*arguments, kind=None, **options):
    found = parse_events(offload("--json", *arguments, **options).stdout)
    return [event for event in found if kind in (None, event["event"])]


def values(*arguments, **options):
    """Each matrix's results."""
    return [event["values"] for event in events(*arguments, kind="result", **options)]


def evaluate(*arguments):
    return values("eval", *arguments)[0]["result"]


def refusal(*arguments, **options):
    """The error of a command that is refused before any work."""
    done = offload("--json", *arguments, status=2, **options)
    (error,) = parse_events(done.stdout)
    assert (error["event"], error["status"]) == ("error", 2)
    assert error["message"] in done.stderr
    return error


def interrupt_after_a_round(*options):
    """Runs the example, made endless, and sends it Ctrl-C."""
    command = [OFFLOAD, EXAMPLE, "--set=rounds.count=34", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        next(line for line in process.stdout if json.loads(line)["event"] == "round")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGINT


def write_job(rounds, top="", path="job.cfg"):
    """The text of `rounds` starts on line 1."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"rounds = {{ {rounds}\n}};\n{top}\n")
    return path


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def flip_bit(path, offset):
    content = bytearray(Path(path).read_bytes())
    content[offset] ^= 1
    Path(path).write_bytes(content)
