"""Runs the examples of docs/python.md in order, as one script, and checks what they print."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_page_is_true(tmp_path):
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    code, output = (re.findall(f"```{kind}\n(.*?)```", page, re.S) for kind in ["python", "text"])
    # Any other kind of block would go untested. The `sh` one is how CI installs the package.
    assert set(re.findall(r"```(\S+)", page)) == {"python", "text", "sh"}
    assert len([line for line in code[0].splitlines() if line]) < 10
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # With -c there is no main module for a worker process to import, as in a notebook.
    command = [sys.executable, "-c", "".join(code)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "".join(output)), done.stderr
