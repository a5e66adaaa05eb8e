"""Makes each target's first inputs, all of them valid, and its dictionary.

    python -m fuzz.seeds FOLDER     writes FOLDER/TARGET/* and FOLDER/TARGET.dict

An input's leading digits are its target's choices, in the order of the calls of take_choice.
"""

import gzip
import io
import json
import re
import runpy
import struct
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from .format_seeds import hdf5_filter, matlab, tiff, zarr
from .onnx_seeds import onnx

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests" / "formats"

FORMULAS = [
    "t = x * y + 1.5e-3 # note\nsum(abs(t) ** 2)",
    "a = x / sum(x, axis=-1, keepdims=True); b = argmax(a, axis=0); d = max(a)",
    "np.where((x > 0) & ~m, np.sqrt(x), -y // 3 % k)",
    "mean(z.real * conj(z).imag) + 2j * prod(z)",
    "(x - x.mean()) / std(x, ddof=1) + var(y, axis=(0,))",
    "histogram(y, bins=10, range=(0, 1))[0]",
    "v = x.T[::-2]; v[1:] += 1; x[0], (a, b) = y[0], x[:2]; x.ravel()[::3] = 0; add(x, 1, out=x)",
    "s = x[x > 0]; x[x > 0] = log(s); t = argmax(s[s > mean(s)]) + sum(x, where=m, initial=2)",
    "h = histogram(u, 5000, (-c, c))[0]",
    "sum(v[:, None] * v[None, ...], axis=1)",
    "clip(exp(y), 0, inf) + sin(pi * s) + arctan2(u, v)",
    "t = y.astype(float32)\nt = t + nanmax(y)\ncount_nonzero(t != 1_000)",
    "any(isnan(x)) | all(m) ^ (round(c) >= k)",
    "sum(log(g) ** z)",
    "i = int8(v); t = x[i, ::-1] + take(z, k, mode='wrap'); t[i[m[0]]] = v[argmax(v)]",
    "add.at(y, int16(v), 1); bincount(uint8(x)[m], y[m], 5000)[:n] + searchsorted(v, c)",
    "x[1:-1, ::-2].T.reshape(-1, 1)[None, ..., 0] + flip(y, 0).ravel()[len(x) // 2]",
    "a, b = meshgrid(arange(0, 1, 0.3), linspace(0, c, 5), indexing='ij'); a * b + eye(4, 5)",
    "roll(x, (1, -2), (0, 1)) + pad(diff(y, 2), ((0, 0), (1, 1)), mode='reflect')",
    "concatenate([x, stack([v, -v]), zeros((1,) + v.shape, x.dtype)]).diagonal(1)",
    "i, j = indices(x.shape); trace(x @ z.mT) + dot(m, v)[:2] @ [1, 2.5] + vdot(i, j)",
    "ones((n ** 4, 2 * n))[:, -n:] @ full((n, 70), c) @ identity(70)",
    "einsum('ij,...j,k->i...', x, y, v)",
    "h, edges = histogram(x, [0, 1, c], density=True); average(x, 1, v) + nanargmax(ptp(y, 0))",
    "convolve(v, hanning(3), 'same') + gradient(x, v, axis=1) + trapezoid(erf(v), dx=c)",
    "a, b = array_split(tile(rot90(x), (2, 1)), [n]); kron(tril(a), diag(repeat(v, 2), 1))",
    "linalg.norm(tensordot(sliding_window_view(x, 2, 1), cov(y), ([0], [1])), 1, (0, 2))",
]

JOBS = [
    """rounds = { count = 2; shape = [4, 0x10]; seed = 7L; results = ["t"]; save = "y";
  inputs = { a = "a_{round}_{matrix:02}.npy"; b = "~/b.npz:k"; c = "1+2j"; d = true;
    e = { per_round = [1, 2.5]; }; f = { random = "normal"; std = 2; dtype = "complex64"; };
    g = { file = "g.bin"; dtype = ">i2"; shape = [-1, 3]; offset = 8; };
    h = { file = "h.csv"; columns = ["a", 1]; separator = ";"; header = true; }; };
  formula = "y = a * c\\n" /* joined */ "t = sum(y)"; }; // end
memory = "1.5 GiB"; threads: 2, output = out""",
    '@include "more.cfg"\ndevice = cpu\fgemm = { m = 2; n = 3; k = 4; };\fgemm.alpha=0.5',
    "gemm = { a = 'a.npy'; b = 'b.npy'; };\f\fgemm.bias={ file = \"c.csv\"; columns = [0]; }",
    "gemm = { m = 1; n = 1; k = 1; }; sweep = { gemm = { m = [1, 2]; n = [3, 4]; }; };",
]

TABLES = [
    "0000000a,b,c\n1,2.5,-3e2\n4,,nan\n",
    '0000000\ufeff"a";"b ""c"""\r\n1,5;2\r\n3;4,25\r\n',
    "0000000# note\n1 2\t3\n\n4  5 inf\n",
    "0000000,a,b\nfirst,(1+2j),3\nsecond,4j,5\n",
    '0000000"x" "y"\n"1" 1.#INF True\n#note\n"2" 18446744073709549568 nan(ind)\n',
    "0006000a,b\nm,s\n1,4\n,\n3,6\n",
    "1112125skipped\n1,2\n",
    "0000031a,b\n0.1234567890123456789012,1e-320\n",
    "0002004true\tFalse\n1\t0\n",
    "2000000a,b,kind\n1,2,cat\n3,4,dog\n",
    "20000001,2,0\n3,4,2\n",
    "412345678901234567.89e-30",
    "4-0.5",
    "3500000a|b|y\n1|2|0.5\n",
]


def formula() -> Iterator[bytes]:
    for i, text in enumerate(FORMULAS):
        yield f"{i % 2}2{i % 3}{text}".encode()
    for dtype in range(14):
        yield f"0{chr(ord('0') + dtype)}{dtype % 10}sum(x * s, axis=None)".encode()
    yield b"221sum(tanh(y), axis=0)"


def job() -> Iterator[bytes]:
    yield from (text.encode() for text in JOBS)
    yield JOBS[-1].encode("utf-16")
    for path in sorted((ROOT / "examples").glob("*.cfg")):
        yield re.sub(rb"(?m)^\s*#.*\n", b"", path.read_bytes())


def saved(save: Callable[..., None], *arrays: Any, **named: Any) -> bytes:
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zip64(member: bytes) -> bytes:
    file, limit = io.BytesIO(), zipfile.ZIP64_LIMIT
    zipfile.ZIP64_LIMIT = 0
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", member)
    zipfile.ZIP64_LIMIT = limit
    return file.getvalue()


def npy() -> Iterator[bytes]:
    grid = np.arange(6).reshape(2, 3)
    arrays = [grid.astype("<f4"), grid.T.astype(">i2"), np.complex128(1), grid[:0] > 0]
    files = [saved(np.save, array) for array in arrays]
    for i, file in enumerate(files):
        yield b"00" + file
        yield f"{i % 2}{i % 3 + 1}".encode() + re.sub(rb" +\n", b"\n", file[10:], count=1)
    yield b"00" + gzip.compress(files[0])
    yield b"20" + saved(np.savez, grid)
    yield b"30" + saved(np.savez_compressed, a=grid, b=grid)
    yield b"30" + zip64(files[0])
    yield b"40" + b"".join(files) + saved(np.save, np.zeros(40))
    yield b"41" + files[0][10:] + files[1]
    yield b"50" + bytes(400)


def csv() -> Iterator[bytes]:
    yield from (text.encode() for text in TABLES)
    yield b"0000000" + "a\tb\n1\t2\n".encode("utf-16")
    yield b"0000000" + b"1,2\n" * 110


def idx() -> Iterator[bytes]:
    for i, (code, size) in enumerate([(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]):
        shape = (3, 2, 1)[: i % 3 + 1]
        file = struct.pack(f">2xBB{len(shape)}I", code, len(shape), *shape)
        file += bytes(size * int(np.prod(shape)))
        yield str(i % 2).encode() + file
    yield b"0" + gzip.compress(file[:9]) + gzip.compress(file[9:]) + bytes(3)
    yield b"2000float32\n" + bytes(8)
    yield b"214203>i2\n" + bytes(12)


def split_header(file: bytes) -> bytes:
    end = 8 + int.from_bytes(file[:8], "little")
    return file[8:end] + b"\0" + file[end:]


def safetensors() -> Iterator[bytes]:
    for kind, name in (b"0", "pumps.safetensors"), (b"1", "offload-run.checkpoint"):
        file = (STORED / "mlp_v1" / name).read_bytes()
        yield kind + b"0" + file
        yield kind + b"1" + split_header(file)
    yield b"11" + split_header(file).replace(b'"updates": "6"', b'"updates": "77"')
    yield b"01" + split_header((STORED / "activations_v2/out/model.safetensors").read_bytes())
    header = {
        "fc1.weight": {"dtype": "F16", "shape": [2, 1], "data_offsets": [0, 4]},
        "fc1.bias": {"dtype": "BF16", "shape": [2], "data_offsets": [4, 8]},
        "fc10.weight": {"dtype": "F64", "shape": [1, 2], "data_offsets": [8, 24]},
    }
    yield b"01" + json.dumps(header).encode() + b"\0" + bytes(24)


def xclbin() -> Iterator[bytes]:
    vitis = runpy.run_path(str(ROOT / "sim" / "board" / "vitis.py"))
    boards = {
        path.stem: re.sub(r"\s*#.*", "", path.read_text()).encode()
        for path in sorted((ROOT / "platforms").glob("*.cfg"))
    }
    yield from (b"2" + text for text in boards.values())
    shell = re.findall(rb'shell = "(.*)"', boards["u50"])[0].decode()
    ports = "".join(f'<arg name="{name}" port="{name}"/>' for name in "abc")
    kernel = ElementTree.fromstring(
        f'<kernel name="offload_engine" hwControlProtocol="ap_ctrl_hs"><port mode="slave" '
        f'name="control" range="0x1000"/>{ports}</kernel>'
    )
    units = range(boards["u50"].count(b"first_bank"))
    sections = vitis["make_sections"](
        vitis["Kernel"](kernel, b""),
        vitis["find_board"](shell)._replace(banks=len(units)),
        {f"offload_engine_{i + 1}": [range(i, i + 1)] * 3 for i in units},
    )
    del sections[vitis["METADATA"]]
    file = vitis["pack"](shell, "hw", sections)
    yield b"0" + file
    interface = (ROOT / "device" / "hls" / "interface.h").read_text()
    version = re.findall(r"ENGINE_INTERFACE_VERSION\D+(\d+)", interface)[0]
    manifest = (
        f"offload-bitstream 3\ninterface {version}\ndesign {1:016x}\n"
        f"uuid {file[416:432].hex()}\ntarget hw\nfloat64 no\narray-rows 8\n\n"
    )
    yield b"1" + manifest.encode() + boards["u50"] + b"\0" + file


def journal() -> Iterator[bytes]:
    lines = (STORED / "folder_v1" / "out" / "offload-run.journal").read_bytes().splitlines(True)
    del lines[1]  # the job
    records = [line[17:] for line in lines]
    yield b"0" + b"".join(lines)
    yield b"1" + b"".join(records) + b"withdrawn\t1\t2\nlost\n"
    yield b"1job\trounds\trounds.inputs.gain\t1.5,\trounds.seed\t1\n" + records[2]
    yield b"1run\t2\t0.1.0\tboot\tgpu:0\tgpu\ta\\tb\\\\\t1\t3\t4\t1\n"
    yield b"2" + records[2] + records[3]


NUMBERS = "0 -1 2147483648 4294967295 18014398509481984 9223372036854775807 1e308 1e-320 nan inf"

# Each target's seeds, and the sources whose short strings make its dictionary.
TARGETS = {
    "formula": (formula, ["language/*.c", "graph/*.c", "core/dtype.c"]),
    "job": (
        job,
        [
            "config/*.c",
            "job/*.c",
            "*/settings.c",
            "core/dtype.c",
            "core/precision.c",
            "mlp/model.c",
        ],
    ),
    "npy": (npy, ["io/np*.c"]),
    "csv": (csv, ["io/csv*.c"]),
    "idx": (idx, ["io/raw.c", "core/dtype.c"]),
    "matlab": (matlab, ["io/matlab/read.c"]),
    "tiff": (tiff, ["io/tiff/descriptions.c", "io/tiff/ome.c"]),
    "zarr": (zarr, ["io/zarr/*.c", "io/codecs/*.c", "core/dtype.c"]),
    "hdf5_filter": (hdf5_filter, []),
    "safetensors": (safetensors, ["io/safetensors.c", "mlp/model*.c", "mlp/checkpoint.c"]),
    "onnx": (onnx, ["mlp/onnx/*.c"]),
    "xclbin": (xclbin, ["backend/fpga/manifest.c", "backend/fpga/platform_parse.c"]),
    "journal": (journal, ["rounds/history.c", "core/dtype.c"]),
}


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[target][0]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths


def dictionary(target: str) -> str:
    words = set(NUMBERS.split())
    for pattern in TARGETS[target][1]:
        for path in (ROOT / "host").glob(pattern):
            code = re.sub(r"#include.*", "", path.read_text())
            words.update(re.findall(r'"([!#-$&-\[\]-~]{2,24})"', code))
    return "".join(f'"{word}"\n' for word in sorted(words))


if __name__ == "__main__":
    for name in TARGETS:
        write_seeds(name, Path(sys.argv[1], name))
        Path(sys.argv[1], f"{name}.dict").write_text(dictionary(name))
