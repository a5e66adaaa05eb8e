"""--report: the page is read back, and held against the same run's JSON events."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from .command import EXAMPLE, ROOT, events, interrupt_after_a_round, offload, refusal, write_job

REPORT = "--report=r.html"
PREFIXES = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


@dataclass
class Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element"] = field(default_factory=list)
    text: str = ""

    def find(self, tag=None, kind=None):
        found = []
        for child in self.children:
            if tag in (None, child.tag) and (not kind or kind in child.kinds()):
                found.append(child)
            found += child.find(tag, kind)
        return found

    def kinds(self):
        return self.attributes.get("class", "").split()

    def section(self, title):
        (found,) = (s for s in self.find("section") if s.children[0].text == title)
        return found

    def table(self, index=0):
        rows = self.find("table")[index].find("tr")
        headings, *body = ([cell.text for cell in row.children] for row in rows)
        return [dict(zip(headings, row, strict=True)) for row in body]


class Reader(HTMLParser):
    """Insists that every element is closed, and that nothing runs or is fetched."""

    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attrs):
        assert tag not in {"script", "link", "img", "iframe", "a"}
        for name, value in attrs:
            assert not re.match("on|src|href", name)
            assert name in {"title", "aria-label"} or not re.search("nan|inf", value or "")
        element = Element(tag, {name: value or "" for name, value in attrs})
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        for element in self.open:
            element.text += data


def read_report():
    reader = Reader()
    reader.feed(Path("r.html").read_text(encoding="utf-8"))
    (page,) = reader.open
    assert not re.search(r"url\(|@import", page.find("style")[0].text)
    for dot in page.find("circle"):
        assert 0 <= place(dot, "cx") <= 100
        assert 0 <= place(dot, "cy") <= 100
    return page


def definitions(section):
    pairs = zip(section.find("dt"), section.find("dd"), strict=True)
    return {name.text: value.text for name, value in pairs}


def place(element, name):
    return float(element.attributes[name].removesuffix("%"))


def figure(text):
    found = re.fullmatch(r"(\S+)\u00a0([nµmkMGT]?)(s|B|B/s|FLOP|FLOP/s)", text)
    assert found, text
    return pytest.approx(float(found[1]) * PREFIXES[found[2]], rel=0.006)


def read_off(chart, axis, dots):
    """The dots' values, as a reader gets them from a logarithmic axis."""
    ticks = chart.find("text", axis)
    places = [place(tick, axis) for tick in ticks]
    line = np.polyfit(places, [np.log(figure(tick.text).expected) for tick in ticks], 1)
    return np.exp(np.polyval(line, [place(dot, f"c{axis}") for dot in dots]))


def test_rounds_are_drawn_where_their_figures_say():
    rounds = events(EXAMPLE, "--set=rounds.count=12", "--set=rounds.matrices=2", REPORT)
    rounds = [event for event in rounds if event["event"] == "round"]
    page = read_report()
    chart = page.section("Latency against size")
    (series,) = chart.find("g", "hardware")
    times = [event["seconds"] / 2 for event in rounds]
    sizes = [event["input_bytes"] / 2 for event in rounds]
    assert read_off(chart, "x", series.find("circle")) == pytest.approx(sizes, rel=0.01)
    assert read_off(chart, "y", series.find("circle")) == pytest.approx(times, rel=0.01)
    assert times == [figure(row["Each"]) for row in page.section("Times").table()]
    means = [float(row["energy"]) for row in page.section("Results").table()]
    assert means == pytest.approx([r["summary"]["energy"]["mean"] for r in rounds], rel=1e-4)
    assert offload("--version").stdout.split()[1] in page.section("Machine and versions").text
    assert not page.find(kind="emulated")


def test_emulated_and_modelled_figures_are_set_apart():
    found = events(EXAMPLE, "--device=fpga:emu", "--set=rounds.count=2", REPORT)
    page = read_report()
    chart = page.section("Latency against size")
    assert [g.kinds()[-1] for g in chart.find("g", "series")] == ["modelled", "emulated"]
    rows = page.section("Times").table()
    assert [row["Device"].split()[-1] for row in rows] == ["emulated", "modelled"] * 2
    modelled = [event["modelled_us"] * 1e-6 / 42 for event in found if event["event"] == "model"]
    assert modelled == [figure(row["Each"]) for row in rows[1::2]]
    assert "driver" in page.section("Machine and versions").text


def test_training_has_loss_curves():
    epochs = events(ROOT / "examples/mlp_csv.cfg", "--out=out", REPORT, kind="epoch")
    page = read_report()
    test, training = page.section("Loss curves").find("figure")[0].find("g", "series")
    heights = [place(dot, "cy") for dot in training.find("circle") + test.find("circle")]
    losses = [epoch[name] for name in ("loss", "test_loss") for epoch in epochs]
    assert min(np.corrcoef(heights, [losses, np.log(losses)])[0, 1:]) < -0.9999
    shown = [float(row["Loss"]) for row in page.section("Speed").table()]
    assert shown == pytest.approx(losses[: len(epochs)], rel=1e-4)


def test_a_product_has_the_distribution_of_its_runs():
    Path("job.cfg").write_text("gemm = { m = 8; n = 16; k = 4; };")
    (product,) = events("job.cfg", "--runs=5", REPORT, kind="gemm")
    page = read_report()
    (path,) = page.section("Latency distribution").find("path")
    assert path.attributes["d"].count(" ") == 2 * 5
    (row,) = page.section("Times").table()
    assert product["gflops"] * 1e9 == figure(row["Throughput"])


def test_a_sweep_has_a_heat_map_with_its_failures():
    sweep = 'sweep = { gemm = { n = [1, 8, 64]; block = ["4x4", "3x3"]; }; };'
    Path("job.cfg").write_text("gemm = { m = 64; k = 64; };" + sweep)
    rates = [
        row["gflops"] for row in events("job.cfg", "--runs=1", REPORT, kind="row", status=1)[::2]
    ]
    page = read_report()
    assert "3 of the sweep's 6 runs failed" in page.find(kind="failure")[0].text
    _, headings, good, bad = page.find("figure", "heat")[0].find("tr")
    assert [cell.text for cell in headings.children] == ["gemm.block", "1", "8", "64"]
    assert [rate * 1e9 for rate in rates] == [figure(cell.text) for cell in good.find("td")]
    heats = [float(cell.attributes["style"].split(":")[1]) for cell in good.find("td")]
    assert heats[np.argmax(rates)] == max(heats) > min(heats)
    assert [cell.text for cell in bad.children] == ["3x3", "failed", "failed", "failed"]


def test_a_comparison_is_drawn_where_its_figures_say():
    found = events("compare", EXAMPLE, "--set=rounds.count=8", "--runs=3", REPORT)
    page = read_report()
    assert page.find(kind="banner")[0].text.startswith(found[-2]["sentence"])
    latencies = [event for event in found if event["event"] == "latency"]
    chart = page.section("Latency against size")
    dots = chart.find("g", "c0")[0].find("circle")
    on_cpu = [event for event in latencies if event["device"]["id"] == "cpu"]
    assert read_off(chart, "x", dots) == pytest.approx([e["work"] for e in on_cpu], rel=0.01)
    heights = np.corrcoef([place(dot, "cy") for dot in dots], np.log([e["p50_us"] for e in on_cpu]))
    assert heights[0, 1] < -0.99
    rows = [row for row in page.section("Times").table() if "modelled" not in row["Device"]]
    for row, event in zip(rows, latencies, strict=True):
        device = event["device"]
        assert row["Device"] == device["id"] + " emulated" * device["emulated"]
        for column in ("p50", "p99", "Transfer", "Kernel", "Set-up"):
            assert event[column.lower().replace("-", "") + "_us"] * 1e-6 == figure(row[column])
    assert "3 of the table's 8 sizes" in page.section("Where the time goes").text
    assert definitions(page.section("The job"))["--runs"] == "3"

    machine = definitions(page.section("Machine and versions"))
    assert "driver" in machine["fpga:emu emulated"]
    for device in events("devices"):
        if not device["available"] and device["id"].startswith(device["kind"]):
            assert machine[device["id"]] == "Not available" + device["reason"]


def test_a_compared_sweep_has_a_heat_map_and_one_size_has_no_curve():
    Path("job.cfg").write_text("gemm = { m = 8; k = 8; }; sweep = { gemm = { n = [1, 9]; }; };")
    found = events("compare", "job.cfg", "--device=cpu", "--runs=2", REPORT, kind="latency")
    _, _, *rows = read_report().section("Latency by device").find("tr")
    shown = [(row.children[0].text, figure(row.children[1].text)) for row in rows]
    assert [(event["label"], event["p50_us"] * 1e-6) for event in found] == shown

    offload("compare", EXAMPLE, "--set=rounds.count=1", "--device=cpu", "--runs=2", REPORT)
    titles = [title.text for title in read_report().find("h2")]
    assert titles[:3] == ["Latency distribution", "Where the time goes", "Times"]


def test_a_comparison_that_fails_or_disagrees_says_so():
    offload("compare", EXAMPLE, "--device=cpu,<b>", REPORT, status=2)
    page = read_report()
    assert page.find("header")[0].text.startswith("offload comparison")
    assert definitions(page.section("The job"))["--device"] == "cpu,<b>"

    options = ("--set=rounds.count=9", "--device=cpu,fpga:emu", "--runs=1", "--tolerance=0")
    found = events("compare", EXAMPLE, *options, REPORT, kind="latency", status=3)
    page = read_report()
    assert "disagree" in page.find(kind="failure")[0].text
    assert len(page.section("Times").find("td", "bad")) == sum(not e["agrees"] for e in found)


@pytest.mark.parametrize(
    "job",
    [
        'rounds = { shape = [2]; inputs = { x = { random = "normal"; }; }; formula = "sum(x)"; };',
        "gemm = { m = 8; n = 8; k = 8; };",
        "gemm = { m = 8; k = 8; }; sweep = { gemm = { n = [1, 2]; }; };",
        'mlp = { layers = [2, 1]; loss = "mse"; epochs = 2; train = { random = 8; }; };',
    ],
    ids=["rounds", "gemm", "sweep", "mlp"],
)
def test_a_resumed_run_says_so(job):
    Path("job.cfg").write_text(job)
    offload("job.cfg", "--out=out", REPORT)
    assert "continued an earlier one" not in read_report().text
    offload("job.cfg", "--out=out", "--resume", REPORT)
    assert "continued an earlier one" in read_report().text


def test_names_stay_text():
    name = "<script>&amp;\"größe'"
    np.save(f"in_{name}.npy", np.ones(3, np.float32))
    np.save("in_\udcff.npy", np.ones(3, np.float32))
    text = 'inputs = { x = "in_*.npy"; }; formula = "y = sum(x) # </dd><img src=x>";'
    offload(write_job(text, path=f"{name}.cfg"), REPORT)
    page = read_report()
    assert page.find("h1")[0].text == f"{name}.cfg"
    assert [row["x"] for row in page.table(-1)] == [f"in_{name}.npy", "in_\ufffd.npy"]
    assert "# </dd><img src=x>" in page.section("The job").text

    np.save("<i>.npy", np.ones(4, np.float32))
    swept = 'sweep = { rounds = { inputs = { x = ["<i>.npy", "./<i>.npy"]; }; }; };'
    for command in (["run"], ["compare", "--device=cpu", "--runs=1"]):
        offload(*command, write_job(text, swept), REPORT)
        assert "./<i>.npy" in read_report().find("figure", "heat")[0].text

    offload("eval", "sum(x)", "x=<img src=x>.npy", REPORT, status=2)
    assert "<img src=x>.npy" in read_report().find(kind="failure")[0].text


def test_values_that_cannot_be_drawn_are_counted():
    gains = 'g = { per_round = [0.0, 1.0, -1.0]; }; x = { random = "uniform"; };'
    formula = "lone = log(g); none = g * nan; zero = g * 0; huge = g * 1e299; y = sum(x)"
    offload(
        write_job(f'count = 3; shape = [1]; inputs = {{ {gains} }}; formula = "{formula}";'), REPORT
    )
    charts = read_report().section("Results").find("figure")
    assert [len(chart.find("circle")) for chart in charts] == [1, 0, 3, 3, 3]
    assert "2 values are not drawn" in charts[0].text
    assert "3 values are not drawn" in charts[1].text


def test_a_long_run_is_sampled_evenly():
    offload(
        EXAMPLE,
        "--set=rounds.count=5002",
        "--set=rounds.growth=1",
        "--set=rounds.matrices=1",
        REPORT,
    )
    page = read_report()
    assert [int(row["Round"]) for row in page.section("Times").table()] == [
        *range(1, 5002, 8),
        5002,
    ]
    assert "One round in 8" in page.section("Latency by round").text
    assert page.section("Latency distribution").find("path")


def test_an_interrupted_run_says_so():
    interrupt_after_a_round(REPORT)
    page = read_report()
    assert "stopped" in page.find(kind="warning")[0].text
    assert page.section("Times").table()[0]["Round"] == "1"


@pytest.mark.parametrize("command", ["plan", "tune"])
def test_a_command_with_no_report_leaves_an_earlier_one(command):
    offload(EXAMPLE, "--set=rounds.count=1", REPORT)
    earlier = Path("r.html").read_bytes()
    job = [EXAMPLE] if command == "plan" else []
    assert "--report" in refusal(command, *job, REPORT)["message"]
    assert Path("r.html").read_bytes() == earlier


def test_the_trace_and_the_report_need_a_name_each():
    assert "cannot both" in refusal(EXAMPLE, "--trace=./r.html", REPORT)["message"]
