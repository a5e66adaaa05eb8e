"""Finding a table's columns by name must take time in proportion to their number."""

import json
from pathlib import Path

from ..measure import Row, Sampler, Settings, Verdict, race, timed
from ..workloads import WrongResult, run_job

MOST_COLUMNS = 100_000
# Ten times the columns would take ten times as long, or a hundred if the search were quadratic.
MOST_GROWTH = 15


def pick_by_name(folder: Path, count: int) -> Sampler:
    names = [f"c{i}" for i in range(count)]
    (folder / f"{count}.csv").write_text(f"{','.join(names)}\n{','.join(map(str, range(count)))}\n")
    picked = ", ".join(f'"{name}"' for name in reversed(names))
    job = folder / f"{count}.cfg"
    job.write_text(
        f'rounds = {{ inputs = {{ x = {{ file = "{count}.csv"; columns = [{picked}]; }}; }};\n'
        '  formula = "last = argmin(x)"; };\n'
    )

    def check(output: str) -> None:
        events = map(json.loads, output.splitlines())
        found = [event["values"]["last"] for event in events if event["event"] == "result"]
        if found != [count - 1]:
            raise WrongResult(f"of {count} columns, the first was found at {found}")

    return timed(lambda: run_job(job), check)


def run(settings: Settings) -> list[Verdict]:
    most = min(MOST_COLUMNS, settings.shape[0] * settings.shape[1])
    samplers = {f"{n:,} columns": pick_by_name(settings.folder, n) for n in (most // 10, most)}
    few, many = race(samplers, settings.samples).values()
    measured = f"{many / few:.1f}x the time for 10x the columns"
    return [Verdict(measured, f"{MOST_GROWTH}x at most", many <= MOST_GROWTH * few)]


ROWS = [Row("columns", "files", "A table's columns by name, whole process", run)]
