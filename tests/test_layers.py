"""The rules of docs/architecture.md on which file may include, or name, what."""

import graphlib
import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE_PATH = ("host", "host/include", "device", "sim")

# From the top down. A file belongs to the longest entry that its path starts with. It may include
# its own entry's files and those of later lines, but not those of another entry on its line.
LAYERS = """
    bitstreams/ synth/ sim/board/ sim/hls/ host/cli/ host/python/ host/selftest/
    host/api/
    host/commands/
    host/report/ host/rounds/ host/mlp/ host/gemm/
    host/session/
    host/events/
    host/job/ host/measure/
    host/include/
    host/cluster/ host/runtime/
    host/language/
    host/routines/
    host/reducers/
    host/routines/fft/
    host/schedule/
    host/graph/
    host/maths/
    host/backend/registry.
    host/backend/cpu/ host/backend/gpu/ host/backend/fpga/
    host/backend/cpu/gemm/ host/backend/opencl/ host/backend/engine/
    host/backend/
    host/config/
    host/program/ host/io/ sim/model/
    host/core/ sim/rtl/
    device/cpu/ device/opencl/ device/hls/
    device/common/
"""
DEPTH = {entry: depth for depth, line in enumerate(LAYERS.splitlines()) for entry in line.split()}

# The headers that other folders may include; the rest are private to their folder, and to tests.
# `name:folder` is for that one folder alone. A folder that is not here has no public header.
PUBLIC = """
    api/ handles:selftest
    backend/ backend gemm kinds registry stand_in
    backend/cpu/ cpu
    backend/cpu/gemm/ multiplier:backend/cpu
    backend/engine/ commands gemm_sizes products
    backend/fpga/ bitstream fpga platform simulator
    backend/gpu/ gpu
    backend/opencl/ device discover drivers
    cluster/ ranks team wire:cluster/mpi
    commands/ commands probe
    config/ literal setting
    events/ events sweep_row
    gemm/ job task
    graph/ arrays error_bound graph lookups masks number reducer routine source
        tolerance values
    io/ array_file chunk_cache chunked crc_check csv decoder durable file_parts formats
        frame_reader input_file journal json npy number_text output_folder path_pattern piece
        safetensors saving tensor
    io/codecs/ codecs
    io/hdf5/ protocol:io/hdf5/server
    job/ input job sweep
    language/ formula open_formula
    maths/ factor kernels maths toolkit
    measure/ agreement choice cost ranking tuning
    mlp/ chain importers:mlp/onnx job network table training
    program/ builder bytecode emit hoist program
    reducers/ reducers
    report/ report
    rounds/ job typed_formula
    routines/ fourier scans
    routines/fft/ fft
    runtime/ executor gather heap kept piece record split work
    schedule/ builder layout lower:reducers schedule
    session/ cluster device job_run resume workload
"""
WHOLLY_PUBLIC = ("host/core/", "host/include/", "device/", "sim/")
CLIENTS = ("host/cli/", "host/python/")
BACK_ENDS = tuple(f"host/backend/{name}/" for name in ("cpu", "gpu", "fpga", "opencl", "engine"))

SOURCES = {
    str(path.relative_to(ROOT)): re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    for folder in ("host", "device", "sim", "bitstreams", "synth")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".c", ".h", ".cl")
}


def included_by(file):
    for name in re.findall(r'#include "(.*)"', SOURCES[file]):
        places = (f"{folder}/{name}" for folder in (Path(file).parent, *INCLUDE_PATH, "device/hls"))
        yield next(path for path in map(os.path.normpath, places) if path in SOURCES)


INCLUDES = {file: list(included_by(file)) for file in SOURCES}
PAIRS = [(file, header) for file, headers in INCLUDES.items() for header in headers]


def layer(file):
    entries = [entry for entry in DEPTH if file.startswith(entry)]
    assert entries, f"give the folder of {file} its place in LAYERS"
    return max(entries, key=len)


def test_includes_point_down():
    assert not [
        (file, header)
        for file, header in PAIRS
        if layer(file) != layer(header) and DEPTH[layer(file)] >= DEPTH[layer(header)]
    ]


def public_headers():
    """Each one's path, and how the paths of the files that may include it start."""
    headers = {}
    for word in PUBLIC.split():
        if word.endswith("/"):
            folder = word
        else:
            name, _, user = word.partition(":")
            headers[f"host/{folder}{name}.h"] = f"host/{user}/" if user else ""
    return headers


SHARED = [
    (file, header)
    for file, header in PAIRS
    if Path(file).parent != Path(header).parent and not header.startswith(WHOLLY_PUBLIC)
]


def test_private_headers_stay_in_their_folder():
    public = public_headers()
    reaching = [(f, h) for f, h in SHARED if h not in public or not f.startswith(public[h])]
    assert not reaching, "use a public header of that folder, or add this one to PUBLIC"


def test_every_public_header_is_needed_by_another_folder():
    unneeded = set(public_headers()) - {header for _, header in SHARED}
    assert not unneeded, "take it out of PUBLIC"


def test_no_header_leads_back_to_itself():
    assert len(list(graphlib.TopologicalSorter(INCLUDES).static_order())) == len(SOURCES)


def test_no_folder_leads_back_to_itself():
    """Subfolders count. The registry lies above the back ends, though in the folder they use."""
    above_their_folder = "host/backend/registry."

    def folder(file):
        return layer(file) if file.startswith(above_their_folder) else str(Path(file).parent)

    folders = graphlib.TopologicalSorter()
    for file, header in PAIRS:
        if folder(file) != folder(header):
            folders.add(folder(file), folder(header))
    assert "host/maths" in list(folders.static_order())


def test_the_command_and_the_module_see_only_the_public_header():
    outside = {h for file, h in PAIRS if file.startswith(CLIENTS) and layer(h) != layer(file)}
    assert outside == {"host/include/offload.h"}


def test_only_the_registry_includes_a_back_end():
    users = {file for file, header in PAIRS if header.startswith(BACK_ENDS)}
    in_library = {file for file in users if file.startswith("host/")}
    assert {f for f in in_library if not f.startswith(BACK_ENDS)} == {"host/backend/registry.c"}


def test_the_commands_know_a_workload_only_through_its_table():
    """A network's handle reads the same settings as a job."""
    workloads = {f for f, text in SOURCES.items() if "extern const Workload " in text}
    assert len(workloads) >= 3
    users = {f for f, header in PAIRS if header in workloads and layer(f) != layer(header)}
    assert users == {"host/commands/commands.c", "host/api/mlp.c"}


def test_the_library_names_no_device_above_the_back_ends():
    """The command and the module may use the kinds that offload.h documents."""
    above = (f for f in SOURCES if f.startswith("host/") and not f.startswith("host/backend/"))
    naming = {file for file in above if re.search(r'"(cpu|gpu|fpga|opencl)[":]', SOURCES[file])}
    assert not {file for file in naming if not file.startswith(CLIENTS)}


def test_only_the_plugin_includes_mpi():
    users = [file for file, text in SOURCES.items() if "<mpi.h>" in text]
    assert users == ["host/cluster/mpi/plugin.c"]


def test_the_library_reaches_the_environment_under_its_lock():
    """The plugin runs as MPI starts, which is when it is written."""
    direct = {f for f, text in SOURCES.items() if re.search(r"\b(environ|(get|set)env)\b", text)}
    assert {f for f in direct if f.startswith("host/") and not f.startswith(CLIENTS)} == {
        "host/core/process.c",
        "host/cluster/mpi/plugin.c",
    }


def test_every_public_call_that_can_fail_sets_the_floating_point_mode():
    library = "\n".join(text for file, text in SOURCES.items() if not file.startswith(CLIENTS))
    calls = dict(
        re.findall(r"^offload_status (offload_\w+)\([^{;]*\{\s*(.*)", library, re.MULTILINE)
    )
    assert "offload_formula_run" in calls
    assert not [name for name, first in calls.items() if first != "DEFAULT_FLOAT_MODE;"]
