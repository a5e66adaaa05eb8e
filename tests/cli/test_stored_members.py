"""Every reader of a stored .npz member checks its CRC, from the bytes that it reads anyway."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from networks import write_mlp

from .command import OFFLOAD, events, flip_bit, offload, parse_events, refusal, values, write_job
from .mpi import ranks, run_groups

X = np.random.default_rng(4).random((1001, 1024), np.float32)
DAMAGED = "is damaged (its CRC does not match)"


def save(array=X, key="x", path="x.npz"):
    """Returns where the elements start. A key of two letters aligns them, so they are mapped."""
    np.savez(path, **{key: array})
    return Path(path).read_bytes().index(b"\n", 60) + 1


def assert_nothing_came_of(done):
    assert DAMAGED in done.stderr
    assert not {"result", "gemm", "done"} & {event["event"] for event in parse_events(done.stdout)}
    assert not list(Path().glob("out/*.npy"))


def assert_fails(*arguments, **options):
    assert_nothing_came_of(offload("--json", *arguments, "--out", "out", status=1, **options))


def write_passes(matrices=1):
    formula = "y = x - mean(x, axis=0); s = sum(y * y)"
    inputs = 'inputs = { x = "x.npz"; };'
    return write_job(f'{inputs} matrices = {matrices}; formula = "{formula}"; save = ["y"];')


@pytest.mark.parametrize(
    ("array", "key", "options"),
    [
        (X, "x", ""),
        (X, "xx", "--threads 3"),
        (X, "x", "--memory 3MiB"),
        (X.T, "xx", "--memory 2MiB"),
        (np.asfortranarray(X.reshape(77, 13, 1024)), "x", "--memory 2MiB"),
        (X.astype(">f8"), "x", "--device gpu:emu"),
        (X[:100], "x", "--device fpga:emu"),
        (X[:3, :2], "x", ""),
        (X, "x", "--device cpu,cpu,cpu"),
        (X.T, "xx", "--device cpu,cpu"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_formula_of_several_passes(array, key, options):
    start = save(array, key)
    job, wanted = write_passes(), array.var(axis=0, dtype=float).sum() * len(array)
    assert values(job, *options.split(), "--out", "good")[0]["s"] == pytest.approx(wanted, 1e-4)
    for place in (0, array.nbytes // 16 * 8, array.nbytes - 4):
        flip_bit("x.npz", start + place)
        assert_fails(job, *options.split())
        flip_bit("x.npz", start + place)


def test_reading_that_is_too_scattered_to_follow():
    array = np.asfortranarray(X.reshape(-1)[: 200 * 5000].reshape(200, 5000))
    start = save(array)
    np.save("w.npy", np.ones(array.shape, "f4"))
    arguments = ("eval", "sum(w * x)", "w=w.npy", "x=x.npz", "--memory", "1MiB")
    assert values(*arguments)[0]["result"] == pytest.approx(array.sum(dtype=float))
    flip_bit("x.npz", start + array.nbytes - 4000)
    assert_fails(*arguments)


def test_a_header_that_hides_a_row():
    save()
    flip_bit("x.npz", Path("x.npz").read_bytes().index(b"(1001") + 4)
    assert_fails("eval", "sum(x)", "x=x.npz")


def test_another_member_may_be_damaged():
    np.savez("x.npz", x=X, y=np.ones(5))
    flip_bit("x.npz", 5000)
    assert values("eval", "sum(y)", "y=x.npz:y") == [{"result": 5}]


def test_an_input_beside_a_live_stream():
    flip_bit("x.npz", save() + 40)
    np.save("frame.npy", X[0])
    with Path("frame.npy").open("rb") as frames:
        assert_fails("eval", "sum(x * f)", "x=x.npz", "f=-", stdin=frames)


@pytest.mark.parametrize("spoilt", ["here", "there"])
@pytest.mark.parametrize("broadcast", [False, True])
def test_each_rank_answers_for_its_own_copy(spoilt, broadcast):
    start = save(X[0] if broadcast else X)
    np.save("w.npy", X)
    write_job('inputs = { x = "x.npz"; w = "w.npy"; }; formula = "s = sum(x * w)";')
    groups = []
    for folder in ("here", "there"):
        Path(folder).mkdir()
        for name in ("x.npz", "w.npy", "job.cfg"):
            shutil.copy2(name, folder)
        groups.append(ranks(1, "--json", "job.cfg", before=["--wdir", Path(folder).resolve()]))
    assert '"parts": 2' in run_groups(*groups).stdout
    flip_bit(f"{spoilt}/x.npz", start + (0 if spoilt == "here" or broadcast else X.nbytes - 4))
    shutil.copystat("x.npz", f"{spoilt}/x.npz")
    assert_nothing_came_of(run_groups(*groups, status=1))


@pytest.mark.parametrize("memory", ["1GiB", "1MiB"])
@pytest.mark.parametrize("array", [X, X.T.astype(float)], ids=["plain", "converted"])
def test_a_product(array, memory):
    start = save(array)
    Path("job.cfg").write_text('gemm = { a = "x.npz"; n = 8; };')
    arguments = ("job.cfg", "--runs", 1, "--memory", memory)
    assert events(*arguments, kind="gemm")
    flip_bit("x.npz", start + 4000)
    assert_fails(*arguments)


def test_a_comparison():
    flip_bit("x.npz", save() + 4000)
    Path("gemm.cfg").write_text('gemm = { a = "x.npz"; n = 8; };')
    for job in (write_passes(), "gemm.cfg"):
        assert DAMAGED in offload("compare", job, "--device", "cpu", status=1).stderr


@pytest.mark.parametrize("memory", ["1GiB", "2MiB"])
@pytest.mark.parametrize("use", ["train.x", "train.y", "test.x", "predict"])
def test_a_networks_data(use, memory):
    pixels, labels = np.uint8(X * 255), np.uint8(X[:, 0] > 0.5)
    np.savez("good.npz", x=pixels, y=labels)
    flip_bit("x.npz", save(labels if use == "train.y" else pixels) + 1000)
    good = {"x": "good.npz:x", "y": "good.npz:y"}
    job = write_mlp(layers=[1024, 2], train=good, test=good, predict=good["x"], batch=16)
    error = refusal(job, "--memory", memory, "--out", "out", "--set", f"mlp.{use}=x.npz")
    assert (error["setting"], DAMAGED in error["message"]) == (f"mlp.{use}", True)


def bytes_read(*arguments):
    """A shell's count takes in its children's."""
    command = ["sh", "-c", '"$@" >/dev/null && cat /proc/$$/io', "sh", OFFLOAD, *arguments]
    counts = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    return int(re.findall(r"rchar: (\d+)", counts.stdout)[0])


@pytest.mark.parametrize(("device", "matrices"), [("cpu", 1), ("cpu", 3), ("cpu,cpu,cpu", 1)])
def test_nothing_is_read_for_the_check_alone(device, matrices):
    save()
    job = write_job(f'inputs = {{ x = "x.npz"; }}; matrices = {matrices}; formula = "s = sum(x)";')
    offload(job)  # which compiles
    assert bytes_read(job, "--device", device) / X.nbytes == pytest.approx(matrices, abs=0.2)
