"""Small runs that between them reach the program's allocations and OpenCL calls."""

import gzip
import io
import json
import struct
import zlib
from dataclasses import dataclass

import h5py
import numpy as np
import scipy.io

import networks
from fuzz.onnx_seeds import classifier


@dataclass(frozen=True)
class Scenario:
    name: str
    line: str  # the arguments; it runs in a folder beside the inputs
    after: str = ""  # the arguments of an earlier run in the same folder
    stdin: str = "empty"
    program: str = "failing_offload"
    cold: bool = False  # whether the kernel cache starts empty
    no_compiler: bool = False
    timed: bool = False  # its files hold measurements, or depend on them
    long: bool = False  # only for the long form


OUT = "--out out --threads 2"
CPU = f"--device cpu {OUT}"
SUM = "eval sum(x*1.25) x=../vector.npy"
ONE_RUN = "--runs 1 --warmup 0"
TRAIN = "../table.cfg --out first"
SCENARIOS = [
    Scenario("formats", f"../formats.cfg {CPU}"),
    Scenario("rounds", f"../rounds.cfg {CPU} --memory 1MiB --report r.html --trace t.json"),
    Scenario(
        "resume", f"../rounds.cfg {CPU} --resume", f"../rounds.cfg {CPU} --set rounds.count=1"
    ),
    Scenario("carry", f"../carry.cfg {CPU} --resume", f"../carry.cfg {CPU} --set rounds.count=1"),
    Scenario("again", f"../sum.cfg {CPU}", f"../sum.cfg {CPU}"),
    Scenario("eval", "eval x*1.25 x=../vector.npy -o y.npy"),
    Scenario("zarr", "eval x*1.25 x=../x.zarr -o y.h5:/entry/y"),
    Scenario("tiff", "eval x*1.25 x=../x.tif -o y.npy"),
    Scenario("matlab", "eval abs(x) x=../x.mat -o y.npy"),
    Scenario("hdf5", "eval x*1.25 x=../x.h5 -o y.npy"),
    Scenario("stack", "eval x*1.25 x=stack:../part_*:x -o y.npy"),
    Scenario("scan", "eval median(sort(cumsum(x)[:9]))+median(x) x=../vector.npy"),
    Scenario("lookup", "eval bincount(int8(abs(x[int8(x>0)])),x) x=../vector.npy -o y.npy"),
    Scenario("transform", "eval fft(x,1048) x=../vector.npy -o y.npy"),
    Scenario("live", "eval sum(x*1.25) x=- --device cpu", stdin="frames"),
    Scenario("live_out", f"eval sum(x*1.25) x=- {CPU}", stdin="frames"),
    Scenario("cold", f"{SUM} --device cpu", cold=True),
    Scenario("interpreter", f"../rounds.cfg {CPU}", no_compiler=True),
    Scenario("arrays", f"../views.cfg {CPU}", no_compiler=True),
    Scenario("gemm", f"../gemm.cfg {CPU} {ONE_RUN}"),
    Scenario("panels", f"../gemm.cfg {OUT} {ONE_RUN} --memory 192KiB --report r.html"),
    Scenario("complex", f"../complex.cfg {CPU} {ONE_RUN} --memory 200KiB"),
    Scenario("text", f"../text.cfg {CPU}"),
    Scenario("regression", f"../regression.cfg {CPU}"),
    Scenario(
        "stored_text",
        f"../predict.cfg {CPU} --set mlp.weights=first/model.safetensors "
        "--set mlp.predict=../unseen.csv",
        "../text.cfg --out first",
    ),
    Scenario("mlp", f"../table.cfg {CPU} --report r.html"),
    Scenario("feed", f"../arrays.cfg {OUT} --memory 256KiB"),
    Scenario(
        "checkpoint", f"../table.cfg {CPU} --resume", f"../table.cfg {CPU} --set mlp.epochs=1"
    ),
    Scenario("predict", f"../predict.cfg {CPU} --set mlp.weights=first/model.safetensors", TRAIN),
    Scenario("onnx", f"../onnx.cfg {CPU}"),
    Scenario("sweep", f"../sweep.cfg {CPU} {ONE_RUN} --report r.html", timed=True),
    Scenario("compare", f"compare ../sum.cfg {CPU} {ONE_RUN} --report r.html", timed=True),
    Scenario("compare_gemm", f"compare ../gemm.cfg --device cpu {ONE_RUN}"),
    Scenario("compare_mlp", f"compare ../table.cfg --device cpu {ONE_RUN}"),
    Scenario("plan", "plan ../rounds.cfg --device cpu --set output=out --steps"),
    Scenario("plan_arrays", "plan ../views.cfg --device cpu --set output=out --steps"),
    Scenario("compare_arrays", f"compare ../views.cfg --device cpu {ONE_RUN}", no_compiler=True),
    Scenario("plan_gemm", "plan ../gemm.cfg --device cpu"),
    Scenario("plan_mlp", "plan ../table.cfg --device cpu --set output=out"),
    Scenario("emit", "emit --target opencl ../sum.cfg"),
    Scenario("api", "cpu", program="failing_client"),
    Scenario("devices", "devices"),
    Scenario("gpu", f"../sum.cfg --device gpu:emu {OUT} --timeout 60 --trace t.json"),
    Scenario("fpga", f"../sum.cfg --device fpga:emu {OUT}"),
    Scenario("shared", f"../sum.cfg --device cpu,gpu:emu {OUT}"),
    Scenario("gpu_api", "gpu:emu", program="failing_client", long=True),
    Scenario("fpga_api", "fpga:emu", program="failing_client", long=True),
    Scenario("sim", f"../sum.cfg --device fpga:sim {OUT}", long=True),
    Scenario("split", f"../split.cfg --device cpu,gpu:emu {OUT}", long=True),
    Scenario(
        "shared_carry",
        f"../carry.cfg --device cpu,fpga:emu {OUT} --resume",
        f"../carry.cfg --device cpu,fpga:emu {OUT} --set rounds.count=1",
        long=True,
    ),
    Scenario("plan_carry", "plan ../carry.cfg --device cpu --set output=out", long=True),
    Scenario("shared_mlp", f"../arrays.cfg --device cpu,gpu:emu {OUT}", timed=True, long=True),
    Scenario("plan_all", "plan ../sum.cfg", long=True),
    Scenario("compare_all", f"compare ../sum.cfg {ONE_RUN} --resident", long=True),
    Scenario("tune", "tune --device cpu --memory 2M", cold=True, long=True),
]

JOBS = {
    "sum": """rounds = { inputs = { x = "vector.npy"; }; matrices = 2;
        formula = "s = sum(x * 1.25)"; };""",
    "split": """rounds = { inputs = { x = "ones.npy"; }; formula = "s = sum(x * 1.25)"; };""",
    "formats": """rounds = { @include "inputs.cfg"
        formula = "s = sum(a) + sum(b) + sum(c) + sum(d) + sum(e) + sum(f) + sum(g)"; };""",
    "inputs": """inputs = { a = "scan_*.npy"; b = "stored.npz:x"; c = "packed.npz"; d = "x.csv.gz";
        e = { file = "x.bin"; dtype = "float32"; shape = [-1, 6]; }; f = "x.idx";
        g = { file = "table.csv"; columns = ["c0", "c1"]; }; };""",
    "rounds": """rounds = { count = 2; matrices = 2; shape = [300, 400]; save = ["y"];
        inputs = { x = { random = "normal"; }; w = "fortran.npy"; g = { per_matrix = [1, 2]; }; };
        formula = "y = g * (x - mean(w)) * w; v = var(y, axis=0); i = argmax(y); z = sum(y * 1j)";
        results = ["v", "i", "z"]; };""",
    "carry": """rounds = { count = 3; matrices = 2; carry = ["x", "t"];
        inputs = { x = "x.npy"; t = 0; w = "scan_{matrix}.npy"; };
        formula = "y = roll(x, 1, 1) + w; x = y * 1j; t = t + 0.5";
        save = ["x", "y"]; save_every = "last"; checkpoint_seconds = 0; };""",
    "views": """rounds = { inputs = { w = "fortran.npy"; n = 20; }; save = ["p"];
        formula = "a = w[:n, ::-10]; i, j = indices(a.shape); z = a * exp(1j * (i - j)); "
            "p = pad(a, 1, mode='wrap') @ concatenate([a.T, ones((2, n))]); "
            "c = trace(z @ z.T.conj()); e = einsum('ij,kj->k', a, roll(a, 1, 0)); "
            "s = sum(sin(a).T.ravel()[::3]) + sum(diff(tanh(p), axis=0) * linspace(0, 1, n)); "
            "q = a * 2; q[1:-1] = a[2:]; q[:, 0] += q[:, 1]; u = q[q > 0]; s += max(u); "
            "m = stack([arange(3), eye(3)[1]]).reshape((-1,) + (2,))";
        results = ["c", "e", "s", "m"]; };""",
    "gemm": """gemm = { a = "fortran.npy"; n = 50; bias = "bias.npy"; activation = "relu"; };""",
    "complex": """gemm = { a = "fortran.npy"; n = 50; bias = 0.5; precision = "complex64"; };""",
    "sweep": """gemm = { m = 8; n = 8; k = 8; };
        sweep = { gemm = { m = [4, 8]; n = [4, 8]; }; };""",
    "table": """mlp = { layers = [6, 5, 3]; epochs = 2; batch = 8; standardize = true;
        train = { file = "table.csv"; label = "kind"; };
        holdout = 0.25; predict = "table.csv"; };""",
    "arrays": """mlp = { layers = [6, 5, 3]; epochs = 2; batch = 64; predict = "x.npy";
        train = { x = "many_x.npy"; y = "many_y.npy"; }; };""",
    "onnx": """mlp = { weights = "m.onnx"; predict = "x.npy"; };""",
    "text": """mlp = { layers = ["auto", 2, "auto"]; standardize = true; missing = "mean";
        train = { file = "text.csv"; categories = ["v"]; }; predict = "unseen.csv"; };""",
    "regression": """mlp = { layers = [3, 1]; standardize = true; missing = "drop";
        train = "text.csv"; test = "text.csv"; };""",
    "predict": """mlp = { predict = "table.csv"; };""",
}


def write_store(group, x):
    """Zarr 2, with a shuffled and compressed chunk and a missing one."""
    (group / "x").mkdir(parents=True)
    (group / ".zgroup").write_text('{"zarr_format": 2}')
    array = {"zarr_format": 2, "shape": x.shape, "chunks": x[:4].shape, "dtype": "<f4"}
    array |= {"order": "C", "fill_value": 1, "compressor": {"id": "gzip"}}
    array |= {"filters": [{"id": "shuffle", "elementsize": 4}]}
    (group / "x/.zarray").write_text(json.dumps(array))
    (group / "x/0.0").write_bytes(gzip.compress(x[:4].view("u1").reshape(-1, 4).T.tobytes()))


def write_tiff(path, x):
    """An OME-TIFF file with one deflated tile of float32, which is larger than the page."""
    tile = zlib.compress(np.resize(x, (16, 16)).tobytes())
    sizes = f'SizeX="{x.shape[1]}" SizeY="{len(x)}" SizeZ="1" SizeC="1" SizeT="1"'
    xml = f'<OME><Image><Pixels DimensionOrder="XYZCT" {sizes}/></Image></OME>\0'.encode()
    tags = {256: x.shape[1], 257: len(x), 258: 32, 259: 8, 322: 16, 323: 16, 339: 3}
    tags |= {324: 8 + len(xml), 325: len(tile)}
    entries = sorted([(270, 2, len(xml), 8), *((tag, 4, 1, value) for tag, value in tags.items())])
    directory = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    header = b"II*\0" + struct.pack("<I", 8 + len(xml) + len(tile))
    path.write_bytes(header + xml + tile + struct.pack("<H", len(entries)) + directory + bytes(4))


def write_arrays(folder):
    x = np.arange(48, dtype=np.float32).reshape(8, 6)
    for name in ("x", "scan_1", "scan_2"):
        np.save(folder / name, x)
    write_store(folder / "x.zarr", x)
    write_tiff(folder / "x.tif", x)
    scipy.io.savemat(folder / "x.mat", {"s": {"x": x * 1j}}, do_compression=True)
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(4, 6), compression="gzip", shuffle=True)
    write_store(folder / "part_1.zarr", x)
    np.savez(folder / "part_2.npz", x=x)
    np.save(folder / "vector", x[:, 0].copy())
    np.save(folder / "bias", np.ones(50, np.float32))
    np.save(folder / "ones", np.ones(1 << 22, np.float32))
    np.save(folder / "fortran", np.random.default_rng(0).random((400, 300), np.float32).T)
    np.savez(folder / "stored", x=x, other=x)
    np.savez_compressed(folder / "packed", x=np.tile(x, (1500, 1)))
    x.tofile(folder / "x.bin")
    (folder / "x.idx").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 3, 1, 2, 3]))
    (folder / "x.csv.gz").write_bytes(gzip.compress(b"1,2\n3,4\n"))
    frames = io.BytesIO()
    for frame in (x[0], x[1], x):
        np.save(frames, frame)
    (folder / "frames").write_bytes(frames.getvalue())
    (folder / "empty").touch()


def write_inputs(folder):
    write_arrays(folder)
    x, y = networks.random_samples(12000, [6, 5, 3])
    np.save(folder / "many_x", x)
    np.save(folder / "many_y", y)
    rows = [f"{','.join(map(str, x[i]))},{'abc'[i % 3]}\n" for i in range(24)]
    (folder / "table.csv").write_text("Title\nc0,c1,c2,c3,c4,c5,kind\n" + "".join(rows))
    (folder / "m.onnx").write_bytes(classifier())
    cells = [f"s{i},{'ab?'[i % 3]},{i % 2},{i % 4 * 2 + 1}\n" for i in range(6)]
    (folder / "text.csv").write_text("id,kind,v,y\n" + "".join(cells))
    (folder / "unseen.csv").write_text("kind,v\nc,1\n,0\n")
    for name, text in JOBS.items():
        (folder / f"{name}.cfg").write_text(text.replace("@include", "\n@include"))
