"""What surrounds shared work: who speaks, who gets which device, and how a run ends."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from . import mpi
from .command import EXAMPLE, OFFLOAD, events, offload, parse_events, refusal, values, write_job
from .mpi import launcher, mpi_events, mpirun, ranks, run_groups, with_environment

SHORT = [EXAMPLE, "--set=rounds.count=3", "--set=rounds.shape=[64,64]"]
ENDLESS = [EXAMPLE, "--set=rounds.count=34", "--json", "--out", "out"]
PRODUCT = "gemm = { m = 64; n = 64; k = 64; };"
SUM = 'inputs = { x = "x{matrix}.npy"; }; matrices = 8; formula = "total = sum(x)";'


def values_in(done):
    return [event["values"] for event in parse_events(done.stdout) if event["event"] == "result"]


def only_error(done):
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("offload: error")]
    return line


def write_sums(folder="."):
    write_job(SUM, path=f"{folder}/job.cfg")
    for matrix in range(9):
        np.save(f"{folder}/x{matrix}.npy", np.full((512, 1024), matrix, np.float32))


@pytest.mark.parametrize("devices", ["cpu,", "cpu,auto", "cpu gpu,fpga"])
def test_a_bad_list_is_refused(devices):
    assert "is not a list of devices" in refusal(*SHORT, "--device", devices)["message"]


def test_a_missing_device_in_the_jobs_list_is_placed():
    write_sums()
    write_job(SUM, top='device = "cpu, gpu:9";')
    error = parse_events(offload("--json", "job.cfg", status=2).stdout)[-1]
    assert "there is no device gpu:9" in error["message"]
    assert (error["setting"], error["line"]) == ("device", 3)


def test_members_of_one_process_say_a_thing_once():
    done = offload("--json", *SHORT, "--device", "cpu,gpu:emu,gpu:emu")
    assert done.stderr.count("times are emulated") == 1


def test_work_that_is_not_shared_runs_once():
    Path("job.cfg").write_text(PRODUCT)
    for done in (
        offload("--json", "job.cfg", "--device", "cpu,gpu:9"),
        mpirun(3, "--json", "job.cfg"),
    ):
        assert [event["event"] for event in parse_events(done.stdout)] == ["start", "gemm", "done"]
        assert done.stderr.count("runs on the first device of the first rank") == 1


@pytest.mark.slow
def test_other_commands_are_rank_0s():
    assert mpirun(2, "--help").stdout == offload("--help").stdout
    done = mpirun(2, "emit", "--target", "opencl", EXAMPLE)
    assert done.stdout == offload("emit", "--target", "opencl", EXAMPLE).stdout
    assert done.stderr.count("rank 0 does it alone") == 1


def test_a_mistake_is_reported_once():
    done = mpirun(3, "--json", "--thread", 2, status=2)
    assert "did you mean --threads" in only_error(done)
    assert [event["event"] for event in parse_events(done.stdout)] == ["error"]
    done = run_groups(ranks(1, *SHORT), ranks(1, *SHORT, "--threads", 0), status=2)
    assert "rank 1 on " in only_error(done)
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("other", "complaint"), [(None, "job.cfg"), (SUM.replace("8", "7"), "differs from rank 0's")]
)
def test_every_rank_needs_the_same_job(other, complaint):
    write_sums()
    Path("elsewhere").mkdir()
    if other:
        write_job(other, path="elsewhere/job.cfg")
    job = ["job.cfg", "--out", "out"]
    done = run_groups(ranks(1, *job), ranks(1, *job, before=["-wdir", "elsewhere"]), status=2)
    assert complaint in only_error(done)
    assert "rank 1 " in only_error(done)
    assert not Path("out").exists()


def test_ranks_with_different_tasks_run_alone():
    tasks = {seed: [*SHORT, f"--set=rounds.seed={seed}", "--quiet"] for seed in (1, 2)}
    run_groups(*(ranks(1, *task, "--out", f"out{seed}") for seed, task in tasks.items()))
    for seed, task in tasks.items():
        resumed = events(*task, "--out", f"out{seed}", "--resume", kind="result")
        assert all(event["resumed"] for event in resumed)
        assert [event["values"] for event in resumed] == values(*task)


def test_a_build_without_mpi_runs_nothing(monkeypatch):
    monkeypatch.setattr(mpi, "OFFLOAD", Path(shutil.copy(OFFLOAD, "offload")).resolve())
    done = mpirun(3, *SHORT, "--out", "out", status=2)
    assert "built without MPI" in only_error(done)
    assert (done.stdout, Path("out").exists()) == ("", False)


def test_a_sweep_follows_its_devices_and_outlives_a_failure():
    write_sums()
    write_job(SUM, top='sweep = { device = ["cpu,gpu:9", "cpu,cpu,cpu"]; };')
    found = mpi_events(2, "job.cfg", "--out", "out", status=1)
    failed, finished = (event for event in found if event["event"] == "row")
    assert "rank 1 on " in failed["reason"]
    assert "gpu:9" in failed["reason"]
    assert finished["status"] == 0
    totals = [event["values"]["total"] for event in found if event["event"] == "result"]
    assert totals[-8:] == [np.load(f"x{matrix}.npy").sum() for matrix in range(1, 9)]


@pytest.mark.slow
def test_binding_to_one_core_is_pointed_out():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    first = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert run_groups(ranks(2, *SHORT, before=first)).stderr.count("--bind-to none") == 1


@pytest.mark.slow
def test_a_failure_ends_a_run_in_which_the_leader_is_stuck(fault):
    on_gpu = [*ENDLESS, "--device", "gpu:emu"]
    stuck = fault(point="launch", count=1, hang=1, command="touch stuck")
    dead = fault(point="launch", count=1, errno=5, command="until [ -e stuck ]; do sleep .1; done")
    done = run_groups(
        ranks(1, *on_gpu, before=with_environment(stuck)),
        ranks(1, *on_gpu, before=with_environment(dead)),
        status=1,
    )
    assert "rank 1 on " in only_error(done)
    assert "gpu:emu" in only_error(done)


def test_a_file_that_shrinks_under_a_follower_gives_no_result(fault):
    write_sums()
    write_job(SUM.replace("{matrix}", "3").replace("matrices = 8;", "matrices = 2000;"))
    cut = with_environment(fault(point="input", count=1, command="truncate -s 128 x3.npy"))
    job = ["--json", Path("job.cfg"), "--threads", 1]
    write_sums("own")
    shutil.copy("job.cfg", "own")
    done = run_groups(ranks(1, *job), ranks(1, *job, before=["-wdir", "own", *cut]), status=1)
    assert "x3.npy" in only_error(done)
    assert all(result == {"total": 3 * 512 * 1024} for result in values_in(done))


@pytest.mark.parametrize(
    ("rank", "number"), [(0, signal.SIGINT), (2, signal.SIGUSR1), (None, signal.SIGTERM)]
)
@pytest.mark.slow
def test_a_signal_stops_every_rank_with_one_message(rank, number):
    """With no rank it goes to mpirun, which must then give the ranks their usual second."""
    launch = launcher(odls_base_sigkill_timeout=None) if rank is None else None
    with mpi.started(ranks(3, *ENDLESS), launch=launch) as process:
        next(line for line in process.stdout if json.loads(line)["event"] == "round")
        os.kill(process.pid if rank is None else mpi.pid_of_rank(process, rank), number)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == (1 if rank is None else 128 + number)
    assert stderr.count(f"stopped by {number.name}; finished results are kept") == 1
    assert f"mpirun -n 3 {shlex.join(map(str, [OFFLOAD, EXAMPLE]))}" in stderr
    assert "--out out --resume" in stderr
    assert len(Path("out/results.csv").read_text().splitlines()) > 42


@pytest.mark.slow
def test_a_killed_rank_leaves_the_way_to_resume():
    launch = launcher(odls_base_sigkill_timeout=None)
    with mpi.started(ranks(2, *ENDLESS), launch=launch) as process:
        next(line for line in process.stdout if json.loads(line)["event"] == "round")
        mpi.signal_rank(process, 1, signal.SIGKILL)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGKILL
    assert stderr.count("--out out --resume") == 1


@pytest.mark.slow
def test_members_start_together_on_cold_caches():
    write_sums()
    cold = os.environ | {name: str(Path.cwd()) for name in ("OFFLOAD_CACHE_DIR", "POCL_CACHE_DIR")}
    done = mpirun(2, "--json", "job.cfg", "--device", "gpu,gpu,gpu,cpu,cpu,cpu", env=cold)
    assert values_in(done) == [{"total": matrix * 512 * 1024} for matrix in range(1, 9)]
    assert done.stderr.count("times are emulated") == 1


@pytest.fixture
def two_hosts():
    """Network namespaces that a cable joins, and the addresses of its ends."""
    hosts = {f"offload-{os.getpid()}-{end}": f"10.77.0.{end}" for end in (1, 2)}
    first, second = hosts

    def ip(words, check=True):
        return subprocess.run(["ip", *words.split()], check=check, capture_output=True, text=True)

    if ip(f"netns add {first}", check=False).returncode:
        pytest.skip("needs the right to make namespaces")
    try:
        ip(f"netns add {second}")
        ip(f"link add cable netns {first} type veth peer name cable netns {second}")
        for name, address in hosts.items():
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield hosts
    finally:
        for name in hosts:
            ip(f"netns delete {name}", check=False)


def test_two_hosts_share_a_job_over_tcp(two_hosts):
    first, second = two_hosts
    agent = Path("agent").resolve()  # stands in for ssh
    agent.write_text(
        f"#!/bin/sh\nshift\nexec ip netns exec {second} "
        f'unshare --uts sh -c "hostname {second}; $*"\n'
    )
    agent.chmod(0o755)
    over_tcp = launcher(btl="self,tcp", btl_tcp_if_include="cable", plm_rsh_agent=str(agent))
    launch = ["ip", "netns", "exec", first, *over_tcp, "--host", ",".join(two_hosts.values())]
    launch += [word for name in os.environ if "OFFLOAD" in name for word in ("-x", name)]
    done = run_groups(ranks(2, "--json", *SHORT), launch=launch)
    assert values_in(done) == values(*SHORT)
    assert {event["rank"] for event in parse_events(done.stdout) if "values" in event} == {0, 1}
