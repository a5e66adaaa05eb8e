"""Runs the command under a real mpirun, in the working folder."""

import contextlib
import os
import subprocess
from pathlib import Path

from .command import OFFLOAD, parse_events

# Naming the transports, and not waiting before signals, saves seconds a run.
QUICK = {"pml": "ob1", "btl": "self,vader", "odls_base_sigkill_timeout": "0"}


def launcher(bind="none", **parameters):
    """mpirun and its options. A parameter of None has Open MPI's default."""
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--quiet", "--bind-to", bind]
    for name, value in (QUICK | parameters).items():
        words += ["--mca", name, value] if value is not None else []
    return words


def ranks(count, *arguments, before=()):
    """Some ranks of a command line; `before` holds mpirun's options for them, or a wrapper."""
    return ["-n", str(count), *map(str, before), str(OFFLOAD), *map(str, arguments)]


def with_environment(environment):
    """A wrapper that gives some ranks what `environment` adds to this process's."""
    added = environment.items() - os.environ.items()
    return ["env", *(f"{name}={value}" for name, value in added)]


@contextlib.contextmanager
def started(*groups, launch=None, **options):
    """mpirun with these groups of ranks. It is ended on the way out."""
    words = [word for group in groups for word in (":", *group)][1:]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*(launch or launcher()), *words]
    with subprocess.Popen(command, text=True, errors="replace", **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_groups(*groups, status=0, **options):
    with started(*groups, **options) as process:
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def mpirun(count, *arguments, **options):
    """Like command.offload, on `count` ranks."""
    return run_groups(ranks(count, *arguments), **options)


def mpi_events(count, *arguments, kind=None, **options):
    found = parse_events(mpirun(count, "--json", *arguments, **options).stdout)
    return [event for event in found if kind in (None, event["event"])]


def pid_of_rank(process, rank):
    """Among the children of a running mpirun."""
    for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            if f"OMPI_COMM_WORLD_RANK={rank}".encode() in variables:
                return int(pid)
    raise AssertionError(f"rank {rank} is not running")


def signal_rank(process, rank, number):
    os.kill(pid_of_rank(process, rank), number)
