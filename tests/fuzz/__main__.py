"""Fuzzes one parser with atheris, which is no dependency of the project.

    .venv/bin/pip install --target /tmp/atheris atheris
    PYTHONPATH=/tmp/atheris .venv/bin/python -m tests.fuzz yaml -max_total_time=25

Flags go to libFuzzer. Each kind of fault is printed once, on a line that starts with FAULT, and the
run goes on. Mend it, and add its input to hard_input.py.
"""

import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["trimtab", "tarfile"]):
    from tests.fuzz.targets import TARGETS, outcome

SLOW_SECONDS = 1


def main(name="", *flags):
    if name not in TARGETS:
        sys.exit(f"name one of: {', '.join(TARGETS)}")
    seen = set()

    def report(fault, data):
        if fault not in seen:
            seen.add(fault)
            print(f"FAULT {name}: {fault}: {data!r}", flush=True)  # noqa: T201

    def attempt(data):
        start = time.process_time()
        try:
            outcome(name, data)
        except Exception as error:  # noqa: BLE001
            place = traceback.extract_tb(error.__traceback__)[-1]
            report(f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}", data)
        if time.process_time() - start > SLOW_SECONDS:
            report("slow", data)

    # libFuzzer ends the process itself, so the folder stays: pass it to a later run to go on.
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    for number, seed in enumerate(TARGETS[name].seeds):
        (folder / str(number)).write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    words = ("".join(f"\\x{byte:02x}" for byte in w.encode()) for w in TARGETS[name].words.split())
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    usual = [f"-dict={folder}/words", f"-artifact_prefix={folder}/", "-timeout=15"]
    atheris.Setup([sys.argv[0], *usual, "-print_final_stats=1", *flags, str(folder)], attempt)
    atheris.Fuzz()


main(*sys.argv[1:])
