"""The tables of host/events/fields.c agree with offload.h, and with the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "host/include/offload.h").read_text(), flags=re.DOTALL)
TABLES = (ROOT / "host/events/fields.c").read_text()
BODIES = dict(re.findall(r"typedef struct offload_(\w+) \{(.*?)\}", HEADER, flags=re.DOTALL))

# What only listeners in C get.
NOT_IN_JSON = {
    "device_info": {"driver"},
    "epoch": {"epochs"},
    "event": {"kind", "start", "progress"},
    "finding": {"line"},
    "latency": {"samples_us"},
    "product": {"samples"},
}
# Functions write these whole, or they are not written.
WITHOUT_TABLES = {"value", "matched_file", "summary", "setting", "cell", "start", "progress"}


def structs_within(name):
    inner = set(re.findall(r"\boffload_(\w+)", BODIES[name])) & BODIES.keys() - WITHOUT_TABLES
    return {name}.union(*map(structs_within, inner))


def members_in_tables(struct):
    """Those that a line names, or a function reads."""
    named = set(re.findall(rf"[(, ]{struct}, (\w+)|\b{struct}->(\w+)", TABLES))
    used = {name for pair in named for name in pair}
    used |= {"rank", "shape"} if f"SHAPE({struct})" in TABLES else set()
    used |= {"device"} if re.search(rf"DEVICE\({struct}\b", TABLES) else set()
    used |= set(re.findall(rf"LIST_OF\({struct}, \w+, (\w+)", TABLES))
    return used | set(re.findall(r"\bOF\((\w+)\)", TABLES) if struct == "event" else ())


def test_every_member_of_an_event_is_in_its_table():
    missing = {
        struct: set(re.findall(r"(\w+)(?:\[\w+\])?[,;]", BODIES[struct]))
        - members_in_tables(struct)
        for struct in structs_within("event")
    }
    assert {struct: names for struct, names in missing.items() if names} == NOT_IN_JSON


def test_every_kind_of_event_has_a_table():
    kinds = r"OFFLOAD_EVENT_\w+"
    assert set(re.findall(kinds, HEADER)) == set(re.findall(kinds, TABLES))


def test_every_field_is_in_the_docs():
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = set(re.findall(r'(?:[A-Z]\(|json, )"(\w+)"', TABLES))
    names |= set(re.findall(r"^ +(?:FIELD|BYTES|LIST_OF)\(\w+, (\w+)", TABLES, flags=re.MULTILINE))
    assert {"p99_us", "stderr", "faster"} <= names
    assert not {name for name in names if not re.search(rf'[`"]{name}[`"]', docs)}
