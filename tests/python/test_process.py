"""Living in a process with threads, signals, forks and other libraries."""

import gc
import os
import pickle
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import offload
from liboffload import MODULE_FOLDER, ROOT

PRELUDE = """
import multiprocessing, os, signal, threading, time, warnings
import numpy as np
import offload
x = np.arange(100, dtype="f")
square = offload.compile("sum(x * x)")
endless = np.broadcast_to(np.ones(2**16, "f"), (2**24, 2**16))
"""


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(text):
    return python("-c", PRELUDE + textwrap.dedent(text))


def test_threads_share_a_formula_whose_plans_are_evicted_meanwhile():
    function = offload.compile("sum(x * x)  # threads")

    def work(seed):
        for size in np.random.default_rng(seed).choice([*range(200, 260), 2**18], 300):
            assert function(x=np.full(size, seed, "f")) == size * seed**2
        return offload.gemm(np.full((64, 64), seed), np.eye(64)).mean()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == list(range(8))
    assert function.plan_count == 32


@pytest.mark.parametrize(
    "work",
    [
        "square(x=endless)",
        "offload.gemm(*[np.zeros((12000, 12000), 'f')] * 2, device=offload.Device(threads=1))",
        f"offload.run({str(ROOT / 'examples/round.cfg')!r}, settings={{'rounds.shape': [2**19] * 2,"
        " 'rounds.count': 1})",
    ],
    ids=["formula", "gemm", "job"],
)
def test_ctrl_c_from_a_thread_that_needs_the_gil(work):
    output = script(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {work}
        except KeyboardInterrupt:
            # Each would take half a minute or more.
            print(time.process_time() < 10, square(x=x), offload.gemm(x, x))
    """)
    assert output == "True 328350.0 328350.0\n"


def test_a_handler_cannot_enter_the_device_that_it_interrupted():
    output = script("""
        square(x=x)
        signal.signal(signal.SIGALRM, lambda *_: square(x=x))
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
        try:
            square(x=endless)
        except RuntimeError as error:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(error, square(x=x))
    """)
    assert "signal handler" in output
    assert output.endswith(" 328350.0\n")


def test_children_compute_while_a_thread_of_the_parent_does():
    output = script("""
        square(x=x), offload.gemm(x, x)
        threading.Thread(target=lambda: square(x=endless), daemon=True).start()
        time.sleep(0.2)
        big = np.ones(2**20, "f")
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(square, [{"x": x}]), pool.apply(square, [{"x": big}]),
                      pool.apply(offload.gemm, [x, x]))
    """)
    assert output == "328350.0 1048576.0 328350.0\n" * 2


def test_hdf5_is_read_across_forks_rewrites_and_pauses(tmp_path):
    output = script(f"""
        import h5py
        path = {str(tmp_path / "x.h5")!r}
        def read(scale):
            with h5py.File(path, "w") as file:
                file.create_dataset("x", data=x[: 100 // scale] * scale, compression="gzip")
            print(square(x=path), flush=True)
        read(1)
        read(2)
        if os.fork() == 0:
            read(1)
            os._exit(0)
        os.wait(), os.wait()  # the process that read the file ends too
        read(1)
        def keep_reading():
            while True:
                square(x=path)
        threading.Thread(target=keep_reading, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*set(pool.map(square, [{{"x": path}}] * 8)))
    """)
    assert output.split() == ["328350.0", "161700.0", "328350.0", "328350.0", "328350.0"]


def test_children_inherit_the_arrays_of_an_idle_device():
    output = script("""
        kept, big = offload.keep(x), np.ones(2**20, "f")
        square(x=big)
        if os.fork() == 0:
            print(square(x=kept), square(x=big))
        else:
            os.wait()
    """)
    assert output == "328350.0 1048576.0\n"


def test_no_temporary_file_is_left_for_a_child_to_share():
    output = script("""
        device = offload.Device("cpu", memory="2MiB")
        spills = offload.compile("sum(roll(x, 3, axis=1) * x)", device=device)
        square(x=x)
        before = os.listdir("/proc/self/fd")
        print(spills(x=np.ones((1000, 1000), "f")), os.listdir("/proc/self/fd") == before)
    """)
    assert output == "1000000.0 True\n"


def test_children_inherit_a_cpu_that_has_no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "/nonexistent")
    output = script("""
        square(x=x)
        if os.fork() == 0:
            print(square(x=x))
        else:
            os.wait()
    """)
    assert output == "328350.0\n"


def test_emulation_warns_once_and_is_refused_after_a_fork():
    output = script("""
        on_fpga = offload.compile("sum(x * x)", device="fpga:emu")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            peak = offload.evaluate("max(x)", x=x, device="fpga:emu")
            print(on_fpga(x=x), on_fpga(x=x[:3]), peak)
        print([(each.category, each.filename, "emulat" in str(each.message)) for each in caught])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                pool.apply_async(on_fpga, [{"x": x}]).get(20)
            except RuntimeError as error:
                print("fork" in str(error), pool.apply(square, [{"x": x}]), on_fpga(x=x))
    """)
    assert output.splitlines() == [
        "328350.0 5.0 99.0",
        "[(<class 'offload.Notice'>, '<string>', True)]",
        "True 328350.0 328350.0",
    ]


def test_a_pickle_keeps_the_device_and_the_results():
    device = offload.Device("cpu", threads=1, memory="8MiB")
    function = offload.compile("y = x * w; total = sum(y)", device=device, results="y")
    copy = pickle.loads(pickle.dumps(function))
    assert repr(copy) == repr(function)
    assert copy(x=np.ones(3, "f"), w=2).tolist() == [2, 2, 2]


def test_nothing_accumulates(tmp_path):
    x, out = np.ones(64, "f"), np.ones(64)
    np.save(tmp_path / "x.npy", x)

    def churn(first):
        for size in range(first, first + 100):
            offload.evaluate("x * w", x=x, w=np.float32(size), out=out)
            offload.evaluate("x * w", x=np.ones(size, "f"), w=2)
            offload.evaluate(f"y = x * w; total = sum(y)  # {size}", x=x, w=tmp_path / "x.npy")
            offload.gemm(x, x, alpha=size)
            for wrong in ({"x": x}, {"x": x, "w": None}, {"x": x, "w": x, "out": x[:1]}):
                with pytest.raises((TypeError, ValueError)):
                    offload.evaluate("x * w", **wrong)
        for memory in range(first, first + 10):
            offload.keep(x, device=offload.Device(memory=f"{memory}MiB")).read()
        sys._clear_type_cache()
        gc.collect()
        references = [sys.getrefcount(each) for each in (x, out)]
        handles = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]  # noqa: PTH208
        return tracemalloc.get_traced_memory()[0], references, handles

    tracemalloc.start()
    churn(300)
    before, after = churn(400), churn(500)
    tracemalloc.stop()
    assert after[0] - before[0] < 3000  # under one object for each turn of the loop
    assert after[1:] == before[1:]


def test_the_module_exports_only_its_entry():
    (extension,) = MODULE_FOLDER.glob("offload/_native.*.so")
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", extension], text=True)
    assert [name for name in symbols.split() if not name.startswith("_")] == ["PyInit__native"]


def test_the_example_agrees_with_the_numpy_that_it_ports():
    def energies(device):
        lines = python(ROOT / "examples/round.py", device, "14").splitlines()
        return [float(line.split()[-1]) for line in lines]

    expected = energies("numpy")
    assert len(expected) == 14
    assert energies("cpu") == pytest.approx(expected, rel=1e-5)


def test_the_wave_script_agrees_with_numpy_and_with_its_job():
    def centres(device):
        lines = python(ROOT / "examples/wave.py", device, "100").splitlines()
        return [float(line.split()[5]) for line in lines]

    expected = pytest.approx(centres("numpy"), abs=1e-4)
    assert centres("cpu") == expected
    results = [e for e in offload.run(ROOT / "examples/wave.cfg") if e["event"] == "result"]
    assert [result["values"]["centre"] for result in results[19::20]] == expected


TORCH_SCRIPT = """
import numpy as np, offload, torch
x = torch.randn(300, 200, requires_grad=True)
z = torch.randn(300, 200, dtype=torch.complex64).conj()
for tensor in (x, x.T, x[::2], x.bfloat16(), x[0, 0], z, z.imag):
    expected = (tensor * 2).tolist()
    np.testing.assert_array_equal(offload.evaluate("x * w", x=tensor, w=2), expected)
np.testing.assert_allclose(offload.gemm(x, x.T), (x @ x.T).tolist(), atol=1e-3)
try:
    offload.evaluate("x * w", x=x.to("meta"), w=2)
except TypeError as error:
    print(error)
"""


def python_with_torch():
    """Debian's PyTorch is far smaller than PyPI's, but only Debian's Python has it."""
    suits = (
        "import importlib.util, sys;"
        f"sys.exit(sys.version_info[:2] != {sys.version_info[:2]}"
        " or not importlib.util.find_spec('torch'))"
    )
    for interpreter in (sys.executable, "/usr/bin/python3"):
        if os.access(interpreter, os.X_OK) and subprocess.call([interpreter, "-c", suits]) == 0:
            return interpreter
    pytest.skip("no Python of this version has PyTorch")


def test_torch_tensors():
    assert "x.cpu()" in subprocess.check_output(
        [python_with_torch(), "-c", TORCH_SCRIPT], text=True
    )
