"""Arrays that are read a box at a time: h5py, Zarr, Dask, their like, and files."""

import gc
import pickle
import threading
import weakref
from collections import Counter

import dask.array as da
import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import offload
from offload._lazy import open_input

from .test_process import script

SMALL = offload.Device("cpu", memory="8MiB", threads=3)
DEVICES = ["cpu", "gpu:emu", "fpga:emu"]
# Whole numbers, so that sums are exact in any order.
X = np.random.default_rng(0).integers(-9, 10, (130, 45, 70)).astype("f4")
M = X.reshape(650, 630)


class Lazy:
    """Looks like a dataset, and counts how often each element is read."""

    def __init__(self, array, chunks=None, hook=lambda index: None):
        self.array, self.chunks, self.hook = array, chunks, hook
        self.shape, self.dtype = array.shape, array.dtype
        self.reads, self.calls = np.zeros(array.shape, "i2"), 0

    def __getitem__(self, index):
        self.hook(index)
        self.reads[index] += 1
        self.calls += 1
        return self.array[index]


class Foreign(Lazy):
    """As another package's array is, which jit does not trace into."""

    __array__ = np.ndarray.__array__


def counting(array, chunks):
    """A Dask array, and how often each block has been computed."""
    counts = Counter()

    def note(block, block_id=None):
        counts[block_id] += 1
        return block

    return da.from_array(array, chunks).map_blocks(note, meta=array[:0]), counts


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("chunked")
    with h5py.File(path / "run.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=(7, 20, 32), compression="gzip", shuffle=True)
        file.create_dataset("lzf", data=X, chunks=(50, 4, 70), compression="lzf")
        file["swapped"], file["m"], file["n"] = X.astype(">f4"), M.astype("i2"), 3
        file["empty"], file["text"] = np.zeros((0, 3), "f4"), np.array([b"a", b"b"])
    return path


@pytest.fixture
def hdf5(folder):
    """This driver keeps the library from reading the file itself."""
    with h5py.File(folder / "run.h5", driver="stdio") as file:
        yield file


def zarr_of(array, store=None, **settings):
    zarr = pytest.importorskip("zarr", reason="needs Python 3.11, for zarr")
    return zarr.create_array(store or {}, data=array, **settings)


@pytest.mark.parametrize("device", DEVICES)
def test_each_kind_gives_numpys_values(hdf5, device):
    irregular = (1, 60, 0, 69), (40, 5), (3, 33, 34)
    kinds = [hdf5["x"], hdf5["lzf"], hdf5["swapped"], hdf5["x"].astype("f4"), Lazy(X)]
    kinds += [da.from_array(X, (50, 20, 70)), da.from_array(X, irregular)]
    for x in kinds:
        found = offload.evaluate(
            "a = x + 1; b = sum(x, axis=0); c = x[10:20, ::-2, 3]",
            x=x,
            device=offload.Device(device, memory="8MiB"),
        )
        assert_array_equal(found["a"], X + 1)
        assert_array_equal(found["b"], X.sum(0))
        assert_array_equal(found["c"], X[10:20, ::-2, 3])


def test_zarr_arrays():
    x = zarr_of(X, chunks=(40, 20, 70))
    assert_array_equal(offload.evaluate("sum(x, axis=0)", x=x, device=SMALL), X.sum(0))
    assert_array_equal(offload.jit(lambda x: x[:].sum(axis=0), device=SMALL)(x), X.sum(0))


def test_single_numbers_empty_arrays_and_measured_lengths(hdf5):
    assert_array_equal(offload.evaluate("x[:n, 0, 0]", x=hdf5["x"], n=hdf5["n"]), X[:3, 0, 0])
    assert offload.evaluate("x + 1", x=hdf5["empty"]).shape == (0, 3)
    assert offload.jit(lambda n, x: n[()] + x[:].sum())(hdf5["n"], hdf5["empty"]) == 3
    labels = np.arange(1000) % 7
    assert_array_equal(offload.evaluate("bincount(k)", k=Lazy(labels)), np.bincount(labels))


@pytest.mark.parametrize("chunks", [None, (1, 3, 5), (64, 45, 35)])
def test_boxes_are_of_a_sensible_size_and_read_once(chunks):
    x = Lazy(X, chunks)
    assert offload.evaluate("sum(x)", x=x, device=SMALL) == X.sum()
    assert (x.reads == 1).all()
    assert 2 <= x.calls <= 8
    x = Lazy(X, chunks)
    assert offload.evaluate("sum(x[3:5])", x=x, device=SMALL) == X[3:5].sum()
    assert not x.reads[64:].any()


@pytest.mark.parametrize("chunks", [(20, 20, 70), X.shape, ((3, 50, 7, 70), (40, 5), (30, 1, 39))])
def test_each_dask_block_is_computed_once(chunks):
    x, counts = counting(X, chunks)
    assert offload.evaluate("sum(x)", x=x, device=SMALL) == X.sum()
    assert counts == Counter(np.ndindex(x.numblocks))
    counts.clear()
    assert offload.evaluate("sum(x[:3])", x=x, device=SMALL) == X[:3].sum()
    assert max(index[0] for index in counts) <= 1


def test_what_all_dask_blocks_share_is_computed_once():
    x, counts = counting(X, (2, 45, 70))
    assert offload.evaluate("sum(x)", x=x - x.max(), device=SMALL) == (X - 9).sum()
    assert max(counts.values()) <= 2  # for the maximum, and for the difference


def test_a_dask_array_of_unknown_size_is_computed_whole():
    x = da.from_array(X[0], 20)
    assert offload.evaluate("sum(x)", x=x[x > 0]) == X[0][X[0] > 0].sum()


def test_chunks_that_the_budget_cannot_unpack(tmp_path):
    device = offload.Device("cpu", memory="2MiB")
    lazy = Lazy(X, (100, 45, 70))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=X.shape, compression="lzf")
    with h5py.File(tmp_path / "x.h5") as file:
        for x in lazy, file["x"]:
            assert_array_equal(offload.evaluate("sum(x, axis=0)", x=x, device=device), X.sum(0))
    assert lazy.calls == 2


def test_refusals(hdf5):
    x = da.from_array(X, 50)
    with pytest.raises(TypeError, match=r"x is Dataset of dtype .S1"):
        offload.evaluate("sum(x)", x=hdf5["text"])
    with pytest.raises(ValueError, match=r"x gave float64 .* must be float32"):
        offload.evaluate("sum(x)", x=x.map_blocks(np.float64, dtype="f4"))
    with pytest.raises(ValueError, match=r"x gave float32 \(1, .*sizes are wrong"):
        offload.evaluate("sum(x)", x=x.map_blocks(lambda block: block[:1], dtype="f4"))
    for masked in da.ma.masked_greater(x, 8), Lazy(np.ma.masked_greater(X, 8)):
        for use in lambda x: offload.evaluate("sum(x)", x=x), offload.keep:
            with pytest.raises(TypeError, match="the mask would be lost"):
                use(masked)
    with pytest.raises(TypeError, match="the mask would be lost"):
        offload.evaluate("sum(x)", x=[da.ma.masked_greater(x, 8)])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("error", [OSError(5, "no disk"), ValueError("bad"), KeyboardInterrupt()])
def test_the_readers_own_exception_comes_back(device, error):
    def fail(index):
        if index[0].start:
            raise error

    device = offload.Device(device, memory="8MiB")
    with pytest.raises(type(error)) as caught:
        offload.evaluate("sum(x)", x=Lazy(X, hook=fail), device=device)
    assert caught.value is error
    assert offload.evaluate("sum(x)", x=Lazy(X), device=device) == X.sum()


def test_reading_is_on_the_calling_thread_and_holds_nothing_afterwards(hdf5):
    threads = set()
    x = Foreign(X, (9, 9, 9), lambda _: threads.add(threading.get_ident()))
    function = offload.jit(lambda x: np.sum(x[:]), device=SMALL)
    assert offload.evaluate("sum(x)", x=x, device=SMALL) == function(x) == function(x) == X.sum()
    assert threads == {threading.get_ident()}
    gone = weakref.ref(x)
    del x
    gc.collect()
    assert gone() is None
    # h5py holds its lock while it visits.
    total = hdf5.visititems(lambda _, x: offload.evaluate("sum(x)", x=x, device=SMALL) or None)
    assert total == X.sum()


def test_a_dask_graph_may_call_offload():
    network = offload.MLP([70, 3], device=SMALL)

    def twice(block):
        network.predict(block[0])
        return offload.evaluate("x + y", x=block, y=Lazy(block), device=SMALL)

    x = da.from_array(X, (40, 45, 70)).map_blocks(twice, meta=X[:0])
    assert offload.evaluate("sum(x)", x=x, device=SMALL) == 2 * X.sum()
    assert offload.jit(lambda x: x.sum(), device=SMALL)(x) == 2 * X.sum()
    assert_array_equal(offload.gemm(x[:, 0], M[:70], device=SMALL), 2 * X[:, 0] @ M[:70])
    with pytest.raises(RuntimeError, match="use no kept arrays in the outer call"):
        offload.evaluate("sum(x * w)", x=x, w=offload.keep(X, device=SMALL), device=SMALL)


ENDLESS = """
        class Endless:
            shape, dtype, chunks = (2**24, 2**16), endless.dtype, None
            def __getitem__(self, index):
                reading.set()
                return endless[index]
        reading = threading.Event()
"""


def test_ctrl_c_a_fork_and_exit_while_an_array_is_read():
    output = script(f"""{ENDLESS}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=lambda: (reading.wait(), os.kill(os.getpid(), 2))).start()
        try:
            square(x=Endless())
        except KeyboardInterrupt:
            print(square(x=x), flush=True)
        reading.clear()
        threading.Thread(target=lambda: square(x=Endless()), daemon=True).start()
        reading.wait()
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            Endless.shape = (16, 2**16)
            print(square(x=Endless()))
        else:
            os.wait()
    """)
    assert output == "328350.0\n1048576.0\n"


def test_exit_waits_for_the_read_of_a_daemon_thread():
    output = script("""
        class Slow:
            shape, dtype, chunks = (2**24, 2**16), endless.dtype, None
            def __getitem__(self, index):
                with lock:
                    reading.set()
                    time.sleep(0.05)
                    return endless[index]
        import atexit
        lock, reading = threading.Lock(), threading.Event()
        threading.Thread(target=lambda: square(x=Slow()), daemon=True).start()
        reading.wait()
        atexit._run_exitfuncs()
        print(lock.locked())
    """)
    assert output == "False\n"


def test_memory_follows_the_budget(tmp_path):
    output = script(f"""
        import dask.array as da, h5py
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        def frames(x):
            return sum(frame.sum() for frame in x)
        device = offload.Device("cpu", memory="16MiB", threads=2)
        file = h5py.File({str(tmp_path / "large.h5")!r}, "w")
        shape, chunks = (320, 512, 256), (2, 512, 256)
        dataset = file.create_dataset("x", shape, "f4", chunks=chunks, fillvalue=1)
        offload.evaluate("sum(x)", x=da.ones((2, 2, 2), "f4"), device=device)
        before = peak()
        for x in dataset, da.ones(shape, "f4", chunks=chunks) * 1:
            print(offload.evaluate("sum(x)", x=x, device=device))
            print(offload.jit(frames, device=device)(x))
        print(peak() - before)
    """)
    *totals, mebibytes = map(float, output.split())
    assert totals == [320 * 512 * 256] * 4
    assert mebibytes < 64  # of an array of 160


# offload.jit


def slices(x):
    y, z = x[:] - 1, np.asarray(x)
    z[0] = 0
    return y, z, x[...], x[10:20], x.mean(axis=0), len(x), x.dtype


@pytest.mark.parametrize("device", DEVICES)
def test_jit_takes_them_as_arguments(hdf5, folder, device):
    np.save(folder / "x.npy", X)
    function = offload.jit(slices, device=device)
    for x in hdf5["x"], hdf5["lzf"], da.from_array(X, 50), offload.File(folder / "x.npy"):
        y, z, whole, part, mean, *form = function(x)
        assert_array_equal(y, X - 1)
        assert_array_equal(z, np.concatenate([0 * X[:1], X[1:]]))
        assert_array_equal(whole, X)
        assert_array_equal(part, X[10:20])
        np.testing.assert_allclose(mean, X.mean(0), atol=1e-6)
        assert form == [130, np.float32]
    assert function.trace_count == 3  # one for each class


def test_jit_follows_globals_and_attributes(hdf5):
    class Scan:
        def total(self):
            return np.sum(self.frames[:]) + np.sum(captured[0]), self.frames

    scan, total = Scan(), offload.jit(Scan.total)
    for factor in 1, 2:
        scan.frames, captured = hdf5["x"], da.from_array(factor * X, 50)
        found, frames = total(scan)
        assert found == X.sum() + factor * X[0].sum()
        assert frames is scan.frames
    assert total.trace_count == 1


def test_jit_takes_groups_and_compute_but_no_other_members(hdf5):
    function = offload.jit(lambda group, y: (group["x"][:] + y).sum().compute())
    for _ in range(2):
        assert function(hdf5, da.from_array(X, 50)) == 2 * X.sum()
    assert function.trace_count == 1
    for function in lambda: getattr(hdf5["x"], "attrs", {}), lambda: hdf5.attrs:
        with pytest.raises(TypeError, match=r"\.attrs .*cannot be traced"):
            offload.jit(function)()


def test_jit_refuses_to_write(hdf5):
    def write(x):
        x[0] = 1

    def write_to_slice(x):
        part = x[:]
        part += 1
        return part, x[0]

    part, first = offload.jit(write_to_slice)(hdf5["x"])
    assert_array_equal(part, X + 1)
    assert_array_equal(first, X[0])
    may_be_views = [(write_to_slice, x) for x in (Foreign(X), da.from_array(X))]
    for function, x in (write, hdf5["x"]), *may_be_views:
        with pytest.raises(TypeError, match=r"test_chunked.py:\d+: this changes a file or a lazy"):
            offload.jit(function)(x)
    with pytest.raises(TypeError, match="this changes a file"):
        offload.jit(lambda x: x + 1)(X, out=hdf5["x"])


def changes(x):
    total, first = np.zeros((45, 35), "f4"), []
    for t in range(1, len(x)):
        total += np.abs(x[t, :, ::-2] - x[t - 1][:, ::2]) * x[t, 1, 1]
        first.append(x[t, 0, 0])
    return total, np.stack(first)


@pytest.mark.parametrize("device", DEVICES)
def test_a_loop_over_frames_reads_slabs(folder, device):
    np.save(folder / "half.npy", X.astype("f2"))
    function = offload.jit(changes, device=offload.Device(device, memory="4MiB"))
    lazy = Foreign(X, (4, 45, 70))
    for x in lazy, offload.File(folder / "half.npy"):
        for found, expected in zip(function(x), changes(X), strict=True):
            assert_array_equal(found, expected)
    assert lazy.reads.max() <= 2
    assert 3 <= lazy.calls <= 12


# Products, kept arrays, networks and jobs


@pytest.mark.parametrize("device", DEVICES)
def test_products_and_keep(hdf5, folder, device):
    device = offload.Device(device, memory="8MiB")
    np.save(folder / "f.npy", np.asfortranarray(M))
    b = M[:630, :40]
    for a in hdf5["m"], da.from_array(M, 300), folder / "f.npy", M:
        found = offload.gemm(a, Lazy(b), bias=Lazy(M[:, :40]), precision="fp32", device=device)
        assert_array_equal(found, M @ b + M[:, :40])
    found = offload.gemm(hdf5["m"], Lazy(M[:, 0]), transpose_a=True, device=device)
    assert_array_equal(found, M.T @ M[:, 0])
    assert_array_equal(offload.keep(hdf5["swapped"], device=device).read(), X)


def test_a_product_reads_each_chunk_once():
    a = Lazy(np.tile(M, (8, 1)), (1300, 100))
    assert_array_equal(offload.gemm(a, M[:630, :8], device=SMALL), a.array @ M[:630, :8])
    assert (a.reads == 1).all()


def test_wide_and_complex_products(folder):
    np.save(folder / "f.npy", np.asfortranarray(M, "f8"))
    for a in Lazy(M.astype("f8")), folder / "f.npy", M.astype("f8"):
        assert_array_equal(offload.gemm(a, Lazy(M.T * 1j), device=SMALL), 1j * M @ M.T)
        assert_array_equal(offload.gemm(a, a, transpose_b=True, device=SMALL), M @ M.T)
    with pytest.raises((TypeError, ValueError), match="a is complex"):
        offload.gemm(Lazy(M * 1j), M.T, precision="fp32")


@pytest.mark.parametrize("device", DEVICES)
def test_networks_give_the_bits_that_arrays_give(folder, device):
    device = offload.Device(device, memory="8MiB")
    labels = (M[:, 0] > 0).astype("i8")
    np.save(folder / "m.npy", M)

    def results(x, y):
        network = offload.MLP([630, 8, 2], standardize=True, device=device)
        (epoch,) = network.train(x, y, test=(x, y))
        kept = network.predict(x, out=offload.keep(np.zeros((650, 2), "f4"), device=device))
        return (
            epoch["loss"],
            network.test(x, y),
            network.predict(x).tobytes(),
            kept.read().tobytes(),
        )

    expected = results(M, labels)
    for x in Lazy(M, (100, 100)), da.from_array(M, 300), folder / "m.npy":
        assert results(x, Lazy(labels)) == expected
    with pytest.raises(ValueError, match=r"in the rows of x from 416 on, .*row"):
        offload.MLP([630, 2], device=device).predict(Lazy(np.vstack([M, M[:1] * np.nan])))


def test_jobs(hdf5, folder, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text('rounds: { count = 1; formula = "sum(x)"; inputs: { x = "none.npy"; }; };')
    plain = zarr_of(X, tmp_path / "x.zarr")
    for x in hdf5["x"], plain, da.from_array(X, 50), offload.File(folder / "run.h5", key="x"):
        events = offload.run(job, device="cpu", settings={"rounds.inputs.x": x}, memory="4MiB")
        assert [x["values"]["result"] for x in events if x["event"] == "result"] == [X.sum()]


# Files


def test_a_file_object(tmp_path):
    (tmp_path / "t.csv").write_text("1,2\n3,4\n")
    file = pickle.loads(pickle.dumps(offload.File(tmp_path / "t.csv", dtype=np.int16)))
    assert (file.shape, file.dtype) == ((2, 2), np.int16)
    assert_array_equal(file, [[1, 2], [3, 4]])
    assert offload.evaluate("sum(x)", x=file) == 10
    with pytest.raises(TypeError, match="needs a path"):
        offload.File(key="x")


def test_paths_dicts_and_files_spell_the_same_inputs(folder, tmp_path):
    for i in range(12):
        np.save(tmp_path / f"frame_{i}.npy", X[i])
    run, frames = folder / "run.h5", tmp_path / "frame_*.npy"
    spellings = [folder / "run.h5:/x", {"file": run, "key": "x"}, offload.File(run, key="/x")]
    spellings += [f"stack:{frames}", {"stack": frames}, offload.File(stack=frames)]
    for x in spellings:
        assert_array_equal(offload.evaluate("x[:12]", x=x), X[:12])
    loop = offload.jit(changes)
    assert_array_equal(loop(offload.File(f"{run}:/x"))[0], changes(X)[0])
    assert_array_equal(loop(offload.File(stack=frames))[0], changes(X[:12])[0])


def test_the_library_reads_a_plain_file_itself(folder, tmp_path, monkeypatch):
    stored = zarr_of(X, tmp_path / "x.zarr", chunks=(40, 20, 70))
    with h5py.File(folder / "run.h5") as file:
        monkeypatch.setattr(h5py.Dataset, "__getitem__", None)
        monkeypatch.setattr(type(stored), "__getitem__", None)
        for x in file["x"], file["lzf"], file["swapped"], stored:
            assert_array_equal(offload.evaluate("x", x=x), X)


def test_h5py_reads_a_file_that_the_library_would_read_otherwise(tmp_path):
    def found(x):
        return offload.evaluate("x", x=x)

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["_NCProperties"] = "version=2"
        file.create_dataset("filled", data=X).attrs["_FillValue"] = np.float32(9)
        assert_array_equal(found(file.create_dataset("x", data=X, chunks=True)), X)  # not flushed
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["x"] = -X
    with h5py.File(tmp_path / "a.h5") as file:
        assert_array_equal(found(file["filled"]), X)
        (tmp_path / "b.h5").replace(tmp_path / "a.h5")
        assert_array_equal(found(file["x"]), X)


def test_damage_is_found_in_a_file_that_is_read_in_slabs(tmp_path):
    np.savez(tmp_path / "x.npz", x=X, m=M)
    whole = bytearray((tmp_path / "x.npz").read_bytes())
    for place in X.nbytes // 2, X.nbytes * 3 // 2:
        whole[place : place + 8] = bytes(8)
    (tmp_path / "x.npz").write_bytes(whole)
    network, rows = offload.MLP([630, 2], device=SMALL), tmp_path / "x.npz:m"
    for use in (
        lambda: offload.jit(changes, device=SMALL)(offload.File(tmp_path / "x.npz:x")),
        lambda: network.predict(rows),
        lambda: network.train(rows, np.zeros(650, int)),
        lambda: network.test(rows, np.zeros(650, int)),
        lambda: offload.gemm(rows, M[0]),
    ):
        with pytest.raises(ValueError, match=r"x\.npz.*(CRC|checksum|corrupt|damaged)"):
            use()


@pytest.mark.parametrize("order", "CF")
def test_a_stack_gives_the_chunk_size_of_each_of_its_axes(tmp_path, order):
    for number in range(3):
        np.save(tmp_path / f"f_{number}.npy", np.asarray(X[:5, :7], order=order))
    stack = open_input(SMALL, "x", {"stack": tmp_path / "f_*.npy"})
    assert (stack.shape, stack._chunk) == ((3, 5, 7, 70), (1, 5, 7, 70))
