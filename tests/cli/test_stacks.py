"""Stacks of files, and the promises about inputs that are many files."""

import ctypes
import gzip
import os
import resource
import shutil
import struct
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest

from networks import write_mlp

from .command import OFFLOAD, evaluate, events, flip_bit, offload, refusal, values, write_job
from .experiment import DEVICES, record, resume_and_compare
from .mpi import mpi_events

DATA = np.random.default_rng(0).integers(-99, 99, (12, 5, 6, 7)).astype("f4")


def save(path, array):
    np.save(path, array)


def save_gzipped(path, array):
    Path(path).write_bytes(gzip.compress(record(array), 1))


def save_npz(path, array, saver=np.savez):
    with Path(path).open("wb") as file:
        saver(file, other=np.ones(2), x=array)


def save_hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file["other"] = np.ones(2)
        file.create_dataset("x", data=array, **options)


def save_zarr(path, array, chunks=(2, 4, 3), **options):
    zarr = pytest.importorskip("zarr", reason="needs Python 3.11, for zarr")
    options |= {"shape": array.shape, "dtype": array.dtype, "chunks": chunks[: array.ndim]}
    zarr.create_array(path, name="x", zarr_format=2, **options)[...] = array


def write_stack(name="f_{}.npy", data=DATA, saver=save):
    for number, member in enumerate(data):
        saver(name.format(number), member)


def read(name, *options):
    offload("eval", "x", f"x={name}", "-o", "whole.npy", *options)
    return np.load("whole.npy")


@contextmanager
def counting_openings():
    """Counts them for each file in the working folder."""
    libc, counts = ctypes.CDLL(None), Counter()
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    opened_or_closed = 0x20 | 0x10  # with the second, no two events in a row are merged
    assert libc.inotify_add_watch(watcher, b".", opened_or_closed) >= 0
    yield counts
    with os.fdopen(watcher, "rb", buffering=0) as file:
        while found := file.read(1 << 20):
            while found:
                _, mask, _, length = struct.unpack_from("iIII", found)
                assert mask != 0x4000, "too many events"
                counts[found[16 : 16 + length].rstrip(b"\0").decode()] += mask == 0x20
                found = found[16 + length :]


def with_few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))


FORMATS = {
    "npy": ("f_*.npy", save),
    "fortran": ("f_*.npy", lambda path, x: save(path, np.asfortranarray(x, ">f4"))),
    "gzip": ("f_*.npy.gz", save_gzipped),
    "stored": ("f_*.npz:x", save_npz),
    "deflated": ("f_*.npz:x", lambda path, x: save_npz(path, x, np.savez_compressed)),
    "hdf5": ("f_*.h5:/x", save_hdf5),
    "hdf5-chunks": (
        "f_*.H5:x",
        lambda path, x: save_hdf5(path, x, chunks=(2, 4, 3), compression=1),
    ),
    "zarr": ("f_*.zarr/:x", save_zarr),
    "zarr-fortran": ("f_*.zarr:x", lambda path, x: save_zarr(path, x, order="F")),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_files_of_any_format_stack_in_natural_order(kind):
    pattern, saver = FORMATS[kind]
    write_stack(pattern.split(":")[0].replace("*", "{}"), saver=saver)
    np.testing.assert_array_equal(read(f"stack:{pattern}"), DATA)


@pytest.mark.parametrize("device", DEVICES)
def test_views_and_reductions_on_each_device(device):
    write_stack(saver=FORMATS["fortran"][1])
    formula = "sum(x[1::3, :, 2], axis=0) + max(x, axis=0)[:, 1]"
    expected = DATA[1::3, :, 2].sum(axis=0) + DATA.max(axis=0)[:, 1]
    assert evaluate("--device", device, formula, "x=stack:f_*.npy") == expected.tolist()


@pytest.mark.parametrize("first", range(5))
def test_members_may_differ_in_format_order_and_chunks(first):
    savers = [
        lambda path, x: save_npz(path, x),
        lambda path, x: save_npz(path, np.asfortranarray(x, ">c8"), np.savez_compressed),
        lambda path, x: save_hdf5(path, x.astype(">c8"), chunks=(2, 99, 50), compression=1),
        lambda path, x: save_zarr(path, x, (3, 64, 70), order="F"),
        lambda path, x: save_npz(path, np.asfortranarray(x)),
    ]
    data = np.random.default_rng(1).integers(0, 99, (5, 5, 150, 400)).astype("f4").view("c8")
    for number, member in enumerate(data):
        savers[(first + number) % 5](f"f_{number}", member)
    np.testing.assert_array_equal(read("stack:f_*:x"), data)


def test_chunked_members_may_differ_in_byte_order():
    for number, member in enumerate(DATA):
        save_zarr(f"f_{number}.zarr", member.astype("<>"[number % 2] + "f4"))
    np.testing.assert_array_equal(read("stack:f_*.zarr:x"), DATA)


@pytest.mark.parametrize("shape", [(), (0, 3), (1,)])
def test_members_of_one_number_or_none(shape):
    data = np.arange(3 * int(np.prod(shape)), dtype="i2").reshape(3, *shape)
    write_stack(data=data)
    np.testing.assert_array_equal(read("stack:f_*.npy"), data, strict=True)


def test_a_job_stacks_from_its_own_folder_with_fields_and_settings():
    folder = Path("a*[b]{round}")
    folder.mkdir()
    for round_, matrix, number in np.ndindex(2, 2, 3):
        stem = folder / f"r{round_ + 1}m0{matrix + 1}_{number}"
        np.array([round_, matrix, number], ">i2").tofile(f"{stem}.bin")
        Path(f"{stem}.csv").write_text(f"a,b\n1,{number}\n2,{round_}\n")
    job = write_job(
        """count = 2; matrices = 2; formula = "a = sum(x, axis=0); b = sum(t, axis=0)";
        results = ["a", "b"];
        inputs = { x = { stack = "r{round}m{matrix:02}_*.bin"; dtype = ">i2"; };
                   t = "stack:r{round}m01_*.csv:b"; };""",
        path=folder / "job.cfg",
    )
    offload(job, "--out", "out")
    for round_, matrix in np.ndindex(2, 2):
        a, b = (sorted(Path("out").glob(f"{x}_*.npy"))[2 * round_ + matrix] for x in "ab")
        assert np.load(a).tolist() == [3 * round_, 3 * matrix, 3]
        assert np.load(b).tolist() == [3, 3 * round_]


def test_a_stack_is_an_operand_of_a_product():
    rows = DATA.reshape(12, -1)
    write_stack(data=rows)
    Path("job.cfg").write_text(
        'gemm = { a = { stack = "f_*.npy"; }; b = "stack:f_*.npy"; transpose_b = true; };'
    )
    offload("job.cfg", "--out", "out")
    (product,) = Path("out").glob("*.npy")
    np.testing.assert_array_equal(np.load(product), rows @ rows.T)
    assert events("job.cfg", "--out", "out", "--resume", kind="gemm")[0]["resumed"]
    save("f_3.npy", rows[4])
    assert "gemm.a" in refusal("job.cfg", "--out", "out", "--resume")["message"]


def test_compare_and_ranks_take_a_stack():
    write_stack()
    job = write_job('matrices = 3; inputs = { x = "stack:f_*.npy"; }; formula = "s = sum(x)";')
    found = mpi_events(2, job, kind="result")
    assert [event["values"]["s"] for event in found] == [DATA.sum()] * 3
    offload("compare", job, "--device", "cpu,fpga:emu")


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (DATA[0, :4], "f_7.npy is float32 (4, 6, 7), but f_0.npy is float32 (5, 6, 7)"),
        (DATA[0].astype("f8"), "f_7.npy is float64"),
        (np.array(["a"]), "f_7.npy"),
    ],
)
def test_a_member_that_differs_is_named_even_if_it_is_not_read(odd, words):
    write_stack()
    save("f_7.npy", odd)
    assert words in refusal("eval", "sum(x[0])", "x=stack:f_*.npy")["message"]


def test_what_cannot_be_a_stack():
    assert "no file matches f_*.npy" in refusal("eval", "x", "x=stack:f_*.npy")["message"]
    assert "Only *" in refusal("eval", "x", "x=stack:f_?.npy")["message"]
    save("f_1.npy", np.zeros((1,) * 8))
    assert "one too many" in refusal("eval", "x", "x=stack:f_*.npy")["message"]
    job = write_job('inputs = { x = { file = "a"; stack = "b"; }; }; formula = "x";')
    assert "either a file or a stack" in refusal(job)["message"]


@pytest.mark.parametrize("kind", ["stored", "gzip"])
def test_a_damaged_member_is_named(kind):
    pattern, saver = FORMATS[kind]
    name = pattern.split(":")[0].replace("*", "{}")
    write_stack(name, saver=saver)
    flip_bit(name.format(5), Path(name.format(5)).stat().st_size * 2 // 3)
    done = subprocess.run([OFFLOAD, "eval", "sum(x)", f"x=stack:{pattern}"], capture_output=True)
    assert (done.returncode in (1, 2), done.stdout) == (True, b"")
    assert name.format(5) in done.stderr.decode()


def test_a_slice_reads_only_headers_of_the_others_and_nothing_is_unpacked_twice():
    data = np.random.default_rng(2).integers(0, 9, (60, 100_000), dtype="u1")
    write_stack("f_{}.gz", data, save_gzipped)
    with counting_openings() as sliced:
        assert evaluate("sum(x[5])", "x=stack:f_*.gz") == data[5].sum()
    assert sliced["f_5.gz"] == sliced["f_6.gz"] + 1
    with counting_openings() as whole:
        found = evaluate("--memory=4MiB", "sum(median(x, axis=0))", "x=stack:f_*.gz")
    assert found == np.median(data, axis=0).sum()
    assert {whole[f"f_{i}.gz"] for i in range(60)} == {sliced["f_5.gz"]}
    job = write_job('inputs = { x = "stack:f_*.gz"; }; formula = "sum(x)";')
    with counting_openings() as planned:
        offload("plan", "--device=cpu", job)
    assert planned["f_5.gz"] == 1


def test_strips_across_many_members_need_few_files_and_few_openings():
    data = np.random.default_rng(3).integers(0, 99, (400, 8000)).astype("f4")
    write_stack(data=data)
    arguments = ("--memory=2MiB", "--threads=4", "sum(median(x, axis=0))", "x=stack:f_*.npy")
    with counting_openings() as counts:
        (found,) = values("eval", *arguments, preexec_fn=with_few_files)
    assert found["result"] == np.median(data, axis=0).sum()
    assert max(counts.values()) <= 8


def test_the_mean_of_many_frames_opens_each_once_and_needs_no_temporary_file():
    data = np.random.default_rng(4).integers(0, 99, (300, 256, 512), dtype="u2")
    write_stack(data=data)
    arguments = ("--memory=32MiB", "sum(sum(x, axis=0) ** 2)", "x=stack:f_*.npy")
    with counting_openings() as headers:
        evaluate("sum(x[0])", "x=stack:f_*.npy")
    with counting_openings() as counts:
        (found,) = values("eval", *arguments, env={**os.environ, "TMPDIR": "missing"})
    assert found["result"] == (data.sum(axis=0) ** 2).sum()
    assert counts["f_77.npy"] == headers["f_77.npy"] + 1


def test_many_stacks_at_once_need_few_files():
    for matrix in range(1, 41):
        write_stack(f"m{matrix}_{{}}.npy", np.full((10, 4), matrix))
    job = write_job('matrices = 40; inputs = { x = "stack:m{matrix}_*.npy"; }; formula = "sum(x)";')
    found = values(job, preexec_fn=with_few_files)
    assert found == [{"result": 40 * matrix} for matrix in range(1, 41)]


def test_large_members_of_either_order_stream():
    def peak(rows):
        member = np.arange(rows * 1000, dtype="f8").reshape(rows, 1000) % 7
        write_stack(data=[member, np.asfortranarray(member), member])
        found = events("eval", "--memory=8MiB", "sum(x, axis=(0, 1))", "x=stack:f_*.npy")
        by_kind = {event["event"]: event for event in found}
        assert by_kind["result"]["values"]["result"] == (3 * member.sum(axis=0)).tolist()
        return by_kind["done"]["peak_memory_bytes"]

    small = peak(100)
    assert peak(4000) - small < 16 << 20


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("1 02 003 10", None),
        ("-1 -2 -10", None),
        ("0.1 0.25 0.75 1.5", None),
        ("a b c2", None),
        ("0.5 0.25 1.0", "f0.5.npy comes before f0.25.npy"),
        ("0.1 0.05", "f0.1.npy comes before f0.05.npy"),
        ("-1 -2 0", "f-1.npy comes before f-2.npy"),
        ("+1 -1", "f+1.npy comes before f-1.npy"),
        ("1 2 mean", "fmean.npy is stacked too"),
    ],
)
def test_a_notice_tells_of_names_that_may_be_out_of_place(names, words):
    for place, name in enumerate(names.split()):
        np.save(f"f{name}.npy", place)
    notices = offload("eval", "x", "x=stack:f*.npy", "-o", "whole.npy").stderr
    assert np.load("whole.npy").tolist() == list(range(len(names.split())))
    assert words in notices if words else "stack:" not in notices


# Inputs that are many files


def touch(path):
    os.utime(path, ns=(0, Path(path).stat().st_mtime_ns + 1))


def make_stack():
    write_stack()
    return "stack:f_*.npy", "f_3.npy", "f_12.npy"


def make_store():
    save_zarr("s.zarr", DATA[0])
    Path("s.zarr/x/1.1.1").unlink()
    return "s.zarr:x", "s.zarr/x/0.1.0", "s.zarr/x/1.1.1"


def make_stack_of_stores():
    make_store()
    shutil.copytree("s.zarr", "r.zarr")
    return "stack:*.zarr:x", "s.zarr/x/0.1.0", "s.zarr/x/1.1.1"


CHANGES = {
    "changed": lambda part, _: touch(part),
    "added": shutil.copy,
    "removed": lambda part, _: Path(part).unlink(),
}
many_files = pytest.mark.parametrize("make", [make_stack, make_store, make_stack_of_stores])


def error_after(name, meddle):
    """Of a stream's second frame."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([OFFLOAD, "eval", "sum(x * y)", "x=-", f"y={name}"], **pipes) as process:
        process.stdin.write(record(np.float32(1)))
        process.stdin.flush()
        assert process.stdout.readline()
        meddle()
        answer, errors = process.communicate(record(np.float32(1)), timeout=60)
    assert (process.returncode, answer) == (1, b"")
    return errors.decode()


@many_files
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_any_part_fails_the_run(make, change):
    name, part, new = make()
    errors = error_after(name, lambda: CHANGES[change](part, new))
    assert f"was {change} during the run" in errors
    assert {"changed": part, "added": new, "removed": ".zarr" if "zarr" in name else part}[
        change
    ] in errors


def test_the_changed_member_is_named_and_not_one_whose_mode_changed():
    name, part, _ = make_stack()
    assert f"{part} was changed" in error_after(
        name, lambda: (Path("f_0.npy").chmod(0o600), touch(part))
    )


@pytest.mark.parametrize("make", [make_stack, make_store])
def test_a_change_to_the_rows_that_a_network_is_to_predict_fails_the_run(make):
    name, part, _ = make()
    layers = [DATA[0].size if make is make_stack else DATA[0, 0].size, 2]
    job = write_mlp(layers=layers, train={"random": 4}, epochs=2000, predict=name)
    command = [OFFLOAD, job, "--device=cpu", "--json", "--out=out"]
    # Its epochs overfill the pipe, so the run cannot reach the predictions before the change.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any('"epoch"' in line for line in process.stdout)
        touch(part)
        assert f"{part} was changed during the run" in process.stdout.read()
    assert (process.returncode, Path("out/predictions.npy").exists()) == (1, False)


@pytest.mark.parametrize("parent", [".", "/dev/shm"])
def test_a_write_through_a_mapping_of_a_member_fails_the_run(parent):
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        write_stack(f"{folder}/f_{{}}.npy")
        mapped = np.load(f"{folder}/f_3.npy", mmap_mode="r+")
        mapped[:] = 1
        assert "f_3.npy was changed" in error_after(
            f"stack:{folder}/f_*.npy", lambda: mapped.fill(2)
        )


@many_files
def test_resuming_needs_every_part_as_it_was(make, monkeypatch):
    Path("first").mkdir()
    monkeypatch.chdir("first")
    name, part, new = make()
    write_job(f'inputs = {{ x = "{name}"; }}; formula = "sum(x) * round_number";')
    offload("job.cfg", "--out", "out")
    monkeypatch.chdir("..")
    for change in CHANGES:
        shutil.copytree("first", change)
        CHANGES[change](f"{change}/{part}", f"{change}/{new}")
        error = refusal(f"{change}/job.cfg", "--out", f"{change}/out", "--resume")
        assert "changed, added or removed" in error["message"]
    shutil.copytree("first/out", "out")
    shutil.copytree("first", "moved")
    assert resume_and_compare("moved/job.cfg", "--set=rounds.count=2") == [(1, 1)]


def test_a_result_never_replaces_a_member():
    write_stack()
    os.link("f_3.npy", "link.npy")
    for name in ("f_3.npy", "link.npy"):
        assert "is an input" in refusal("eval", "x[0]", "x=stack:f_*.npy", "-o", name)["message"]
    job = write_job('inputs = { x = "stack:f_*.npy"; }; formula = "y = x[0]"; save = ["y"];')
    offload(job, "--out", "out")
    again = refusal(job, "--out", "out", "--set=rounds.inputs.x=stack:out/y_*.npy")
    assert "is an input" in again["message"]


def test_a_star_matches_stores_and_two_keys_of_one_are_two_inputs():
    zarr = pytest.importorskip("zarr", reason="needs Python 3.11, for zarr")
    for number in (2, 10):
        save_zarr(f"s{number}.zarr", DATA[number])
        zarr.open_group(f"s{number}.zarr")["w"] = np.full(7, number, "f4")
    Path("s3.zarr").mkdir()
    job = write_job('inputs = { x = "s*.zarr:x"; w = "s*.zarr/:w"; }; formula = "sum(x * w)";')
    assert values(job) == [{"result": DATA[number].sum() * number} for number in (2, 10)]


def test_a_virtual_dataset_is_an_input_with_its_sources():
    layout = h5py.VirtualLayout((3, *DATA.shape[1:]), "f4")
    for number in range(3):
        save_hdf5(f"p{number}.h5", DATA[number])
        layout[number] = h5py.VirtualSource(f"p{number}.h5", "x", DATA.shape[1:])
    with h5py.File("v.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
        file["w"] = np.full(7, 2, "f4")
    job = write_job('inputs = { x = "v.h5:x"; w = "v.h5:w"; }; formula = "sum(x * w)";')
    assert values(job, "--out", "out") == [{"result": 2 * DATA[:3].sum()}]
    assert resume_and_compare(Path(job).absolute()) == [(1, 1)]
    assert "is an input" in refusal("eval", "x", "x=v.h5:x", "-o", "p1.h5:x")["message"]
    assert "p1.h5 was changed" in error_after("v.h5:x", lambda: touch("p1.h5"))
    assert "p1.h5" in refusal(job, "--out", "out", "--resume")["message"]


def test_a_sweep_does_not_move_its_own_input_aside():
    write_stack()
    job = write_job(
        'inputs = { x = "stack:f_*.npy"; k = 1; }; formula = "y = x[0] * k"; save = ["y"];',
        "sweep = { rounds = { inputs = { k = [1, 2]; }; }; };",
    )
    offload(job, "--out", "out")
    again = refusal(job, "--out", "out", "--set=rounds.inputs.x=stack:out/run-*/y_*.npy")
    assert "is an input" in again["message"]


def test_a_network_trains_on_stacks():
    def losses(x, y):
        Path("job.cfg").write_text(
            f'mlp = {{ layers = [210, 2]; epochs = 2; train = {{ x = "{x}"; y = "{y}"; }}; }};'
        )
        return [event["loss"] for event in events("--device=cpu", "job.cfg", kind="epoch")]

    classes = np.arange(12) % 2
    np.savez("all.npz", x=DATA / 99, y=classes)
    write_stack(data=[np.asfortranarray(member) for member in DATA / 99])
    write_stack("y_{}.npy", classes)
    assert losses("stack:f_*.npy", "stack:y_*.npy") == losses("all.npz:x", "all.npz:y")
