"""OFFLOAD_GPU_TUNING=FILE: changes to the figures of the gpu back end's kernels."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from .command import EXAMPLE, events, offload, refusal, values

GPU = ("--device", "gpu:emu")
SUM = ("eval", "sum(x)", "x=x.npy", *GPU)


@pytest.fixture(autouse=True)
def x(in_empty_folder):
    array = np.random.default_rng(1).normal(size=50_000).astype(np.float32)
    np.save("x.npy", array)
    return array


def tuned(text):
    Path("tuning.cfg").write_text(text)
    return os.environ | {"OFFLOAD_GPU_TUNING": "tuning.cfg"}


def test_a_formula_takes_the_files_figures_and_not_a_cached_kernel(x):
    def total(text):
        return values(*SUM, env=tuned(text))[0]["result"]

    usual = values(*SUM)[0]["result"]
    changed = total("formulas = { lanes = 4; group_size = 8; };")
    assert changed != usual
    assert changed == pytest.approx(x.sum(dtype=np.float64), abs=1e-3)
    assert total("# nothing is changed") == usual


def test_a_product_takes_the_files_block():
    rng = np.random.default_rng(2)
    a, b = (rng.integers(-4, 5, shape).astype(np.float32) for shape in ((70, 45), (45, 90)))
    np.save("a.npy", a)
    np.save("b.npy", b)
    Path("job.cfg").write_text('gemm = { a = "a.npy"; b = "b.npy"; block = "4x12"; };')
    env = tuned('base = "gpu"; products = { tuned = { block = [4, 12]; items = [4, 2]; }; };')
    (ran,) = events("job.cfg", *GPU, "--runs=1", "--out=out", kind="gemm", env=env)
    assert ran["block"] == "4x12"
    assert np.array_equal(np.load("out/product.npy"), a @ b)


def test_a_product_says_so_when_tensor_cores_are_refused():
    """A processor's compiler does not take PTX."""
    a = np.random.default_rng(3).integers(-4, 5, (200, 200)).astype(np.float32)
    np.save("a.npy", a)
    Path("job.cfg").write_text('gemm = { a = "a.npy"; b = "a.npy"; precision = "bf16"; };')
    env = tuned('base = "gpu"; products = { tensor_cores = "ptx"; };')
    done = offload("job.cfg", *GPU, "--runs=1", "--out=out", env=env)
    assert done.stderr.count("the tensor cores are not used") == 1
    assert np.array_equal(np.load("out/product.npy"), a @ a)


def test_emitted_source_takes_the_files_figures():
    env = tuned("formulas = { group_size = 128; };")
    assert "GROUP_SIZE 128" in offload("emit", EXAMPLE, "--target=opencl", env=env).stdout


def test_each_tuning_is_another_driver_to_stored_measurements():
    def driver(text):
        offload(*SUM, "--report=r.html", env=tuned(text))
        return re.findall(r"<small>([^<]*, driver [^<]*)</small>", Path("r.html").read_text())[0]

    own = driver("")
    assert "tuning" not in own
    assert driver('base = "cpu"; tiles = { rows = 128; };') == own
    assert len({own, driver("tiles = { rows = 64; };"), driver("tiles = { rows = 192; };")}) == 3


def shape(settings, name="tuned"):
    return f"products = {{ {name} = {{ {settings} }}; }};"


@pytest.mark.parametrize(
    ("text", "setting", "message"),
    [
        ("formula = { lanes = 4; };", "formula", 'did you mean "formulas"'),
        ("formulas = 4;", "formulas", "expected a group"),
        ("formulas = { lanes = 8; };", "formulas.lanes", "4 or 16"),
        ("formulas = { lanes = 4.0; };", "formulas.lanes", "power of two"),
        ("formulas = { group_size = 96; };", "formulas.group_size", "power of two"),
        ("formulas = { group_size = 1024; lanes = 16; };", "formulas", "the device allows"),
        ("formulas = { group_size = 2; };", "formulas", "lose accuracy"),
        ("tiles = { rows = 100; };", "tiles.rows", "multiple of 64"),
        ("tiles = { tall_rows = 4096; tall_columns = 1024; };", "tiles", "keep `tall_rows` within"),
        ("tiles = { flat_columns = 1048576; };", "tiles", "lose accuracy"),
        (shape("block = 8;"), "products.tuned.block", "[rows, columns]"),
        (shape("block = [0, 8];"), "products.tuned.block[0]", "from 1 to 32"),
        (shape("block = [8, 6];"), "products.tuned", "multiple of `lanes`"),
        (shape("block = [3, 8]; items = [1, 1];"), "products.tuned", "the tile's rows"),
        (shape("block = [3, 8];"), "products.tuned", "the block's rows"),
        (shape("items = [3, 8];"), "products.tuned", "power of two"),
        (shape("stages = 3;"), "products.tuned", "only the tensor kernels"),
        (shape("items = [4, 8];", "tensor"), "products.tensor", "from [8, 4]"),
        (shape("depth = 48;", "tensor"), "products.tensor", "power of two"),
        ("products = { tensor_cores = true; };", "products.tensor_cores", "auto, off"),
        (shape("depth = 12;"), "products.tuned", "twice `lanes`"),
        (shape("depth = 256;"), "products.tuned", "the device allows"),
        (shape("passes = [4, 4];"), "products.tuned", "`passes` = [1, 1]"),
        (shape("items = [1, 1]; passes = [64, 64];"), "products.tuned", "65536 elements"),
        (shape("block = [8, 8];", "block_4x4"), "products.block_4x4", "named for"),
        (shape("items = [1, 96];", "direct"), "products.direct", "power of two"),
        ("/* tiles = { rows = 64; };", None, "not closed"),
        ("tiles = { rows = 4294967360; };", "tiles.rows", "multiple of 64"),
        ("tiles = { rows 64; };", None, "expected = after rows"),
    ],
)
def test_a_mistake_is_placed_and_explained(text, setting, message):
    """With emit, whose device has the same limits on every machine."""
    done = offload("emit", EXAMPLE, "--target=opencl", status=2, env=tuned(f"# a trial\n{text}"))
    assert f"error: tuning.cfg:2: {setting + ': ' if setting else ''}" in done.stderr
    assert message in done.stderr


def test_a_device_is_not_opened_with_a_bad_tuning():
    error = refusal(*SUM, env=tuned('\nbase = "fast";'))
    assert (error["file"], error["line"], error["setting"]) == ("tuning.cfg", 2, "base")
    assert "not text" in refusal(*SUM, env=tuned("\0 tiles = 3;"))["message"]
    missing = refusal(*SUM, env=os.environ | {"OFFLOAD_GPU_TUNING": "./none.cfg"})["message"]
    assert "OFFLOAD_GPU_TUNING" in missing
    assert "none.cfg" in missing
