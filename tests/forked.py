"""Runs `asv` and `torchrl-asv` in a fork of a process that has imported them already.

Their imports take longer than most commands on the stand-in. A test that sends signals, or whose
variables matter to Python's start, runs the real program instead.
"""

import gc
import multiprocessing
import os
import re
import sys
import tempfile
from importlib import import_module

from torchrl_asv.support.clock import Clock

PROGRAMS = {"asv": "asv.main", "torchrl-asv": "torchrl_asv.cli"}
READ_ON_IMPORT = re.compile(r"PYTHON.*|LC_.*|TORCHRL_ASV_PORTABLE|CUDA_VISIBLE_DEVICES")
# The stand-in's cases keep their own clock, so sampling them for longer shows nothing more.
SHORTER = {
    "engine.cores.WATCH_SECONDS": 0.01,
    "engine.paired.LEAST_SECONDS": 0.005,
    "engine.paired.MOST_SECONDS": 0.2,
    "engine.paired.MOST_SECONDS_AFTER_LONG_SETUP": 0.2,
    "engine.paired.WARM_UP_SECONDS": 0.003,
    "engine.profiling.COUNTING_SECONDS": 0.005,
    "engine.profiling.COUNTING_SECONDS_FOR_FILES": 0.01,
    "engine.profiling.MOST_SECONDS": 0.5,
    "selection.sources.scripts.GRACE_SECONDS": 1,
    "engine.alone.DEFAULT_WARM_UP_SECONDS": 0.01,
    "engine.alone.PROFILE_SECONDS": 0.01,
}
# A case that calls it hangs, and moves the driver's clock on. So no test waits for a timeout, and
# no healthy case can meet one. The variable HANGS names an empty file.
HANG = """
import os, time
def hang():
    while open(os.environ["HANGS"], "ab", 0).write(b"."): time.sleep(0.02)
"""
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *PROGRAMS.values(),
        "scipy.special",
        "torchrl_asv.history.drifts",
        "torchrl_asv.plugin.commands",
    ]
)


def can_run(program, variables):
    return program in PROGRAMS and not any(map(READ_ON_IMPORT.fullmatch, variables))


def run(program, arguments, folder, environ, errors=None):
    """Returns its exit status and its output. `errors` names a file for standard error."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as output:
        words = [program, *map(str, arguments)]
        files = output.name, errors or output.name
        process = SERVER.Process(target=_main, args=(words, folder, environ, files))
        process.start()
        process.join()
        return process.exitcode, output.read()


def _main(words, folder, environ, files):
    gc.freeze()
    multiprocessing.set_start_method(None, force=True)
    for name, seconds in SHORTER.items():
        module, _, constant = f"torchrl_asv.{name}".rpartition(".")
        assert getattr(import_module(module), constant) > seconds
        setattr(import_module(module), constant, seconds)
    if hangs := environ.get("HANGS"):
        now = Clock.now
        Clock.now = lambda clock: now(clock) + 1000 * os.path.getsize(hangs)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    tempfile.tempdir, sys.argv = None, words
    for stream, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), stream)
    sys.exit(import_module(PROGRAMS[words[0]]).main())
