"""HDF5 files from -o and save_format, as h5py reads them."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

from .command import events, listing, offload, refusal, values, write_job
from .marks import unsanitized
from .mpi import mpi_events

DATA = np.arange(-12, 12).reshape(2, 3, 4)
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
HDF5 = "--set=rounds.save_format=hdf5"


def check(path, key, right):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        assert names[-1] == key
        assert len(names) == key.count("/") + 1
        np.testing.assert_array_equal(file[key][()], right, strict=True)


def test_save_gives_what_it_gives_as_npy():
    np.save("x.npy", DATA)
    formulas = [f"x.astype(np.{np.dtype(code).name})" for code in DTYPES]
    formulas += ["x * (1 + 2j)", "sum(x)", "sum(x) > 0", "x[:0]", "x.T"]
    formula = "; ".join(f"y{i} = {text}" for i, text in enumerate(formulas))
    names = ", ".join(f'"y{i}"' for i in range(len(formulas)))
    job = write_job(f'inputs = {{ x = "x.npy"; }}; formula = "{formula}"; save = [{names}];')
    offload(job, "--out", "npy")
    offload(job, "--out", "hdf5", HDF5)
    assert listing("hdf5") == [name.replace(".npy", ".h5") for name in listing("npy")]
    for i in range(len(formulas)):
        check(f"hdf5/y{i}_1_1.h5", f"y{i}", np.load(f"npy/y{i}_1_1.npy"))


@pytest.mark.parametrize(
    ("formula", "name", "key"),
    [
        ("x + 1", "out.h5", "result"),
        ("y = x + 1", "out.HDF5", "y"),
        ("y = x + 1", "out.h5:z", "z"),
        ("x + 1", "out.h5:/entry//été/" + "a" * 300, "entry/été/" + "a" * 300),
    ],
)
def test_the_key_names_the_dataset(formula, name, key):
    np.save("x.npy", DATA)
    offload("eval", formula, "x=x.npy", "-o", name)
    check(name.partition(":")[0], key, DATA + 1)


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_a_result_larger_than_the_budget_streams_in_c_order(device):
    data = np.arange(5_000_000, dtype="f4").reshape(2000, -1).T
    np.save("x.npy", data)
    offload("eval", "x + 1", "x=x.npy", "-o", "out.h5", "--memory", "16M", "--device", device)
    check("out.h5", "result", data + 1)


def test_only_a_file_with_nothing_else_is_replaced():
    np.save("x.npy", DATA)
    Path("out.h5").touch()
    command = ("eval", "x + 1", "x=x.npy", "-o")
    offload("eval", "x[0]", "x=x.npy", "-o", "out.h5:/a/b")
    offload(*command, "out.h5:a/b")
    check("out.h5", "a/b", DATA + 1)

    def check_refused(name):
        before = Path("out.h5").read_bytes()
        assert "saving would replace the whole file" in refusal(*command, name)["message"]
        assert Path("out.h5").read_bytes() == before

    check_refused("out.h5:/a/c")
    with h5py.File("out.h5", "a") as file:
        file["a/b"].attrs["units"] = "mV"
        assert "out.h5 is open for writing" in refusal(*command, "out.h5:/a/b")["message"]
    check_refused("out.h5:/a/b")
    with h5py.File("out.h5", "a") as file:
        file["a/mine"] = [1, 2]
    check_refused("out.h5:/a/b")
    with h5py.File("out.h5") as file:
        assert (file["a/b"][()] == DATA + 1).all()
    with h5py.File("out.h5", "w", userblock_size=2048) as file:
        file["mine"] = [1, 2]
    check_refused("out.h5")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.h5:/", "cannot be called"),
        ("out.h5:/a/./b", "cannot be called"),
        ("out.h5:" + "a" * 2000, "cannot be called"),
        ("out.zarr:a", "name the file out.npy or out.h5"),
    ],
)
def test_a_name_that_cannot_be_written_is_refused(name, cause):
    assert cause in refusal("eval", "x + 1", "x=1", "-o", name)["message"]
    assert not listing(".")


def test_a_run_resumes_to_the_same_bytes():
    job = write_job(
        'inputs = { x = { random = "normal"; }; }; shape = [3]; matrices = 2; '
        'formula = "y = x + 1"; results = ["y"];',
        'output = "out";',
    )
    first = values(job, HDF5)
    saved = Path("out/y_1_2.h5").read_bytes()
    os.truncate("out/y_1_2.h5", len(saved) - 1)
    assert "save_format" in refusal(job, "--resume")["message"]
    again = events(job, HDF5, "--resume", kind="result")
    assert [event.get("resumed", False) for event in again] == [True, False]
    assert [event["values"] for event in again] == first
    assert Path("out/y_1_2.h5").read_bytes() == saved


def test_a_product_is_saved():
    np.save("a.npy", DATA[0])
    Path("job.cfg").write_text(
        'gemm = { a = "a.npy"; b = "a.npy"; transpose_b = true; save_format = "hdf5"; };'
    )
    offload("job.cfg", "--out", "out", "--runs", 1)
    check("out/product.h5", "product", (DATA[0] @ DATA[0].T).astype("f8"))
    assert events("job.cfg", "--out", "out", "--resume", kind="gemm")[0]["resumed"]


@unsanitized
def test_ranks_write_their_parts_of_one_file():
    data = np.arange(8 << 20, dtype="f4").reshape(2048, -1)
    np.save("x.npy", data)
    (round_,) = mpi_events(2, "eval", "x + 1", "x=x.npy", "-o", "out.h5:/entry/y", kind="round")
    assert len(round_["shares"]) == 2
    check("out.h5", "entry/y", data + 1)


def test_a_saved_file_is_an_input_and_is_then_not_replaced():
    np.save("x.npy", DATA)
    offload("eval", "x * 1j", "x=x.npy", "-o", "y.h5:/a")
    assert values("eval", "sum(imag(y))", "y=y.h5:/a") == [{"result": DATA.sum()}]
    assert "is an input" in refusal("eval", "-y", "y=y.h5:/a", "-o", "y.h5:/a")["message"]
