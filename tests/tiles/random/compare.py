"""Runs random tile programs on devices, and compares every buffer with the model's.

    compare.py MOONWARP FIRST_SEED PROGRAMS TARGET...

A target is a device, and for sim or the stand-in driver perhaps an architecture: lua, sim:80.
A failure is shrunk, and printed as a script that fails by itself. The status is then 1.
"""
import dataclasses
import os
import re
import subprocess
import sys
import tempfile

import numpy as np

from model import Unsuitable
from program import Program

MOST_FAILURES = 5
PATIENCE_SECONDS = 200
# GPUs with under 100 KiB of shared memory may refuse what an H100 takes.
TOO_LARGE = r"bytes of shared memory, and sm_(75|86|89|120) leaves them"
PRINT = """
for _, m in ipairs {%s} do
  print(table.concat((m.dtype == "bool" and m:reinterpret("u8") or m):totable(), " "))
end
"""


@dataclasses.dataclass
class Failure:
    message: str
    check: str = ""  # a last line for the script, if it raises no error without one

    def symptom(self):
        return "" if self.check else re.sub(r"'\w+'|\d+", "", self.message)[:60]


def settings_of(target):
    device, _, arch = target.partition(":")
    arch = {"MOONWARP_SIM_ARCH" if device == "sim" else "STANDIN_ARCH": arch} if arch else {}
    return {"MOONWARP_DEVICE": device, **arch}


def run(moonwarp, script, expected, target):
    with tempfile.TemporaryDirectory() as folder:
        with open(folder + "/program.lua", "w") as file:
            file.write(script.text() + PRINT % ", ".join(expected))
        try:
            ran = subprocess.run([moonwarp, "program.lua"], cwd=folder, capture_output=True,
                                 text=True, env={**os.environ, **settings_of(target)},
                                 timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            return Failure("it did not end")
    if ran.returncode != 0:
        lines = ran.stderr.split("\nstack traceback")[0].splitlines()
        message = "\n".join(line for line in lines if "warning" not in line)
        return Failure(f"{message} (status {ran.returncode})")
    for (name, wanted), line in zip(expected.items(), ran.stdout.splitlines(), strict=True):
        found = np.array(line.split(), float if wanted.dtype.kind == "f" else np.int64)
        wrong = np.flatnonzero(found != wanted)
        if len(wrong) > 0:
            at, value = wrong[0], str(wanted[wrong[0]]).lower()
            return Failure(f"{len(wrong)} of {name}'s elements are wrong: {name}[{at}] is "
                           f"{found[at]}, not {value}",
                           f'assert({name}[{at}] == {value}, "wrong result")\n')
    return None


def without_statement(lines, first):
    """The lines less a statement with its body, or None if no statement starts there."""
    def indent(line):
        return len(line) - len(line.lstrip())

    if lines[first].strip() in ("else", "end"):
        return None
    last = first
    if lines[first].endswith((" do", " then")):
        last = lines.index(" " * indent(lines[first]) + "end", first)
    return lines[:first] + lines[last + 1:]


def shrink(moonwarp, script, failure, target):
    for first in reversed(range(len(script.body))):
        body = without_statement(script.body, first)
        if not body:
            continue
        smaller = dataclasses.replace(script, body=body)
        try:
            found = run(moonwarp, smaller, smaller.expected(), target)
        except (Unsuitable, NameError):
            continue
        if found and found.symptom() == failure.symptom():
            script, failure = smaller, found
    return script, failure


def report(moonwarp, seed, script, failure, target):
    if failure.message != "it did not end":
        script, failure = shrink(moonwarp, script, failure, target)
    settings = " ".join(f"{name}={value}" for name, value in settings_of(target).items())
    print(f"FAILED: seed {seed} on {target}: {failure.message}\n"
          f"-- Run this with {settings}\n{script.text()}{failure.check}", flush=True)


def main(moonwarp, first, count, *targets):
    moonwarp, done, failed, refused = os.path.abspath(moonwarp), 0, 0, 0
    for seed in range(int(first), int(first) + int(count)):
        script = Program(seed).generate()
        expected = script.expected()
        for target in targets:
            failure = run(moonwarp, script, expected, target)
            if failure and re.search(TOO_LARGE, failure.message):
                refused += 1
            elif failure:
                report(moonwarp, seed, script, failure, target)
                failed += 1
                break
        done += 1
        if failed == MOST_FAILURES:
            break
    print(f"{done} programs from seed {first} on {', '.join(targets)}; {failed} failed, "
          f"and {refused} runs were too large for their GPU")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
