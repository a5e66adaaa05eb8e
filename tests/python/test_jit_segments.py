"""How a trace is cut into segments, and how a call runs them."""

import gc
import signal
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import offload
from hot_loops import HOT_LOOPS
from offload import _segments, _tape
from offload._files import open_file

from .jit_cases import RNG, SINGLE, V, X, assert_fails_at, assert_same, check

pytestmark = pytest.mark.filterwarnings("ignore:.*emulat")

ROWS = RNG.random((300, 16))
GAIN = 0.5


@pytest.fixture
def programs(monkeypatch):
    """Those that traces have made."""
    made, finish = [], _tape.Tape.finish

    def record(*args, **kwargs):
        made.append(finish(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr(_tape.Tape, "finish", record)
    return made


def peak_memory(function, *args):
    function(*args)
    tracemalloc.start()
    function(*args)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def waves(psi, k2, dt, steps):
    energies = []
    for i in range(steps):
        psi = np.fft.ifft(np.fft.fft(psi) * np.exp(-0.25j * dt * k2))
        psi *= np.exp(-1j * (i / 1000) * np.abs(psi) ** 2)
        energies.append(np.sum(psi.real**2))
    return psi, np.stack(energies)


def test_a_thousand_steps_compile_their_body_once(programs):
    for steps in (40, 1000):
        check(waves, V * (0.1 + 0j), V**2, 0.01, steps)
    assert programs[0].plan_count == programs[1].plan_count <= 3


def test_nested_loops_and_a_step_that_differs(programs):
    def function(u):
        for outer in range(12):
            for inner in range(40):
                u = u + 0.1 * (np.roll(u, 1) - u) * (2 if outer == inner == 0 else 1)
            u = u / np.max(np.abs(u))
            if outer % 4 == 3:
                u = u[::-1]
        return u

    check(function, V)
    assert programs[0].plan_count <= 5


def test_elementwise_steps_share_a_pass(programs):
    def function(c):
        z, counts = np.zeros_like(c), np.zeros(c.shape, int)
        for _ in range(203):
            inside = np.abs(z) < 2
            z[inside] = z[inside] ** 2 + c[inside]
            counts += inside
        return counts

    check(function, X[0] + 1j * X[1] / 8)
    assert programs[0].step_count < 50
    assert programs[0].plan_count <= 3


def test_invariant_work_is_done_before_the_loop(monkeypatch):
    def function(u, k):
        for _ in range(100):
            u = np.roll(u, 1) * np.exp(-k * k) + 1
        return u

    compiled, compile_once = [], offload._segments.Compiler._compile_once

    def record(self, group, any_order):
        compiled.append((len(group), {call for x in group[0].statements for call in x.site.calls}))
        compile_once(self, group, any_order)

    monkeypatch.setattr(offload._segments.Compiler, "_compile_once", record)
    check(function, V, X[0])
    assert [count for count, calls in compiled if "exp" in calls] == [1]
    assert max(count for count, _ in compiled) >= 99


def filter_rows(x, weights):
    out, h = np.empty_like(x), x[0] * 0
    out[0] = x[0]
    for t in range(1, len(x)):
        h = np.tanh(h @ weights + x[t] * x[-t, t % 16])
        out[t] = 0.9 * out[t - 1] + h
        x[t, :2] = h[:2]
    return out, h


@pytest.mark.parametrize("order", "CF")
def test_a_counter_as_an_index_costs_no_plan(programs, order):
    check(filter_rows, np.asarray(ROWS, order=order), ROWS[:16] / 20)
    assert programs[0].plan_count <= 8


def test_an_array_that_is_still_needed_is_not_updated_in_place():
    def function(x):
        y, before = x * 2, []
        for t in range(60):
            if t % 20 == 10:
                before.append(y.copy())
            row = y[t].copy()
            y[t] = y[t + 1] + 1
            y[t + 1] = row
        return y, before

    def changes_its_argument(x):
        for t in range(60):
            x[t] = x[t + 1] * 2
            if t == 20:
                early = x.copy()
        return early + x

    check(function, ROWS)
    check(changes_its_argument, ROWS)


def test_memory_does_not_grow_with_the_steps():
    def function(u, out):
        probes = []
        for t in range(len(out)):
            u = np.roll(u, 1) * 0.5 + np.cos(u * t)
            probes.append(u[:4].copy())
            out[t] = u[t]
        return np.concatenate(probes)

    u = RNG.random(20_000)
    assert peak_memory(offload.jit(function), u, np.zeros(200)) < 6 * u.nbytes


def test_a_change_in_place_copies_no_more_than_it_writes():
    def add(x, y):
        x += 2 * y

    def set_rows(x, y):
        x[3] = x[4] + y[0]
        x[3:5, 1] = 7

    def accumulate(x, y):
        for t in range(1, len(x)):
            x[t] += x[t - 1] * y[t]

    x = RNG.random((200, 200)) / 4
    for function in (add, set_rows, accumulate):
        assert peak_memory(check(function, x, x * 2), x, x * 2) < x.nbytes / 4


def test_types_are_the_same_across_a_cut():
    def function(x, a):
        count, twice = np.sum(x > 0), a + a
        shares = np.mean(x > 0, axis=0)
        for i in range(80):
            x = np.roll(x, 1) * shares / count + twice / np.float32(100)
            a = (a * 5 + i) % 251
        return x, a

    a = np.arange(6, dtype=np.uint8) * 50
    x, b = offload.jit(function)(SINGLE, a)
    expected, expected_b = function(SINGLE, a.astype(np.int64))
    assert_same(x, expected.astype(np.float32))
    assert b.tolist() == expected_b.tolist()


def test_no_limit_of_formulas_applies(programs):
    def selects(z, mask):
        s = z[mask]
        for _ in range(400):
            s = s - (s**3 - 1) / (3 * s**2)
        z[mask] = s

    operations = np.random.default_rng(1).integers(0, 3, 1500).tolist()

    def follows(x):
        for operation in operations:
            x = x + 0.5 if operation == 0 else x * 0.5 if operation == 1 else 1 - x
        return x

    def circuit(x):
        for operation in operations:
            if operation == 0:
                x = np.cos(x) / 2
            elif operation == 1:
                x = np.roll(x, 1)
            else:
                x = (x + x.max()) / 2
        return x

    check(circuit, V)
    check(selects, ROWS[0] + 0.5, ROWS[1] > 0.3)
    check(follows, V)
    check(lambda rows: np.stack([sum(rows), *rows]), list(ROWS))
    assert max(program.plan_count for program in programs) <= 6


def test_too_many_operations_are_refused(monkeypatch):
    def function(x):
        for _ in range(200):
            x = x + 1
        return x

    monkeypatch.setattr(_tape, "MAX_STATEMENTS", 100)
    assert_fails_at(function, [V], "x + 1", "limit of 100 operations")


def test_an_error_in_a_late_step_names_its_line_and_changes_nothing():
    def function(n):
        for _ in range(100):
            n[:] = np.roll(n, 1)
            n *= 2

    n = np.arange(4)
    with pytest.raises(
        (ValueError, OverflowError), match=r"test_jit_segments.py:\d+: .*overflows.*`n \*= 2`"
    ):
        offload.jit(function)(n)
    assert n.tolist() == [0, 1, 2, 3]


def test_a_length_is_checked_in_each_step_before_anything_changes():
    def function(labels, totals):
        for _ in range(3):
            labels = (labels * 3 + 1) % totals[0]
            totals[1] += np.bincount(labels)[-1]

    jitted = offload.jit(function)
    for modulus in (7, 11, 5, 7):
        check(jitted, np.arange(40), np.array([modulus, 0]))
    assert jitted.trace_count == 3


@pytest.mark.parametrize("device", ["gpu:emu", "fpga:emu"])
def test_a_loop_on_a_device(device):
    def function(u, forces, k):
        totals = []
        for t in range(len(forces)):
            u[:] = u[::-1] * k + forces[t]
            totals.append(u.sum())
        return np.stack(totals), u * 2

    forces = ROWS[:60].astype(np.float32)
    u, k = forces[0].copy(), forces[1] / 2
    kept = [offload.keep(x, device=device) for x in (u, forces)]
    found = offload.jit(function, keep=True)(*kept, k)
    assert_same([x.read() for x in (*found, kept[0])], [*function(u, forces, k), u])


def test_a_tape_reads_a_file_in_each_step(tmp_path):
    np.save(tmp_path / "rows.npy", np.asfortranarray(ROWS))
    file, tape, place = open_file("cpu", "x", tmp_path / "rows.npy"), _tape.Tape(), ("mine.py", 1)
    rows, total = tape.input(file), tape.constant(np.zeros(16))
    for t in range(60):
        total = tape.apply("{0} / 2 + {1}", [total, tape.index(rows, (t,), place)], place)
    program = tape.finish([total])
    assert_same(program((file,)), [0.5 ** np.arange(60)[::-1] @ ROWS[:60]])
    assert program((ROWS,)) is None


def test_a_signal_stops_a_loop_of_short_steps():
    def function(u):
        for _ in range(3000):
            u[:] = np.roll(u, 1)

    class StopError(Exception):
        pass

    def stop(*_):
        raise StopError

    jitted, u = offload.jit(function), np.arange(7.0)
    jitted(u.copy())
    previous = signal.signal(signal.SIGALRM, stop)
    try:
        with pytest.raises(StopError):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 1e-4)
            jitted(u)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert_same(u, np.arange(7.0))
    check(jitted, u)


def test_a_usual_call_runs_no_python():
    def function(x, steps, scale=1.0, *, options):
        for _ in range(steps):
            x *= -scale * GAIN * options["gain"]
        return {"x": x, "sums": (np.sum(x), [x.max().item()])}

    jitted, x, calls = check(function, X, 2, options={"gain": 3.0}), X.copy(), []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        jitted(x, 2, options={"gain": 4.0})
    finally:
        sys.setprofile(None)
    assert not calls
    assert_same(x, X * 4)


def test_a_function_among_its_own_globals_is_collected():
    space = {"factor": 2}
    exec("def double(x): return x * factor", space)
    jitted = space["keeper"] = offload.jit(space["double"])
    assert_same(jitted(V), V * 2)
    alive = weakref.ref(jitted)
    del jitted, space
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(("name", "fields"), [("heat", 1), ("gray_scott", 2)])
def test_only_a_stencils_fields_pass_from_step_to_step(monkeypatch, name, fields):
    passed, compile_all = [], _segments.Compiler.compile

    def record(self, segments, *args, **kwargs):
        passed.extend(len(segment.outputs) for segment in segments)
        compile_all(self, segments, *args, **kwargs)

    monkeypatch.setattr(_segments.Compiler, "compile", record)
    loop = HOT_LOOPS[name]
    arguments = loop.arguments() | {"steps": 30}
    assert not loop.difference(offload.jit(loop.function)(**arguments), loop.function(**arguments))
    assert len(passed) > 20
    assert max(passed) == fields
