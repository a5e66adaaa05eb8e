"""Installs the build under test, without compiling anything."""

import os
import subprocess

from cli.command import OFFLOAD

BUILD = OFFLOAD.parent


def run(*command, **environment):
    """The output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, build=BUILD, *options):
    """Staged for one prefix and then moved to another, which is returned."""
    run("cmake", "--install", build, "--prefix", "/opt/as chosen", *options, DESTDIR=folder)
    return (folder / "opt/as chosen").rename(folder / "moved here")
