#!/usr/bin/env python3
"""Run vocabframe from a clone, with pinned versions in an environment of its own.

python3 run.py build corpus/     any vocabframe command
python3 run.py test              the tests; further words go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
NATIVE = ROOT / "src/vocabframe/native"
ENV = ROOT / ".venv"
PYTHON = ENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTEST = ("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal")


def install(name: str) -> None:
    """Install requirements/NAME.txt, and build the kernels, unless nothing has changed."""
    pins, stamp = ROOT / "requirements" / f"{name}.txt", ENV / f"{name}.installed"
    wanted = hashlib.sha256(bytes(ROOT))
    recipe = [ROOT / "pyproject.toml", ROOT / "setup.py", *pins.parent.glob("*.txt")]
    for path in sorted([*recipe, *NATIVE.glob("*.[ch]")]):
        wanted.update(path.read_bytes())
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print(f"Installing into {ENV} ...", file=sys.stderr)
    for built in (*NATIVE.glob("*.so"), *NATIVE.glob("*.pyd")):
        built.unlink()  # if the compiler has gone, an old kernel must not meet new code
    try:
        if not PYTHON.exists() or not any(ENV.glob("*.installed")):
            venv.create(ENV, with_pip=True, symlinks=os.name != "nt")
        pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "-r", pins, "-e", ROOT], stdout=sys.stderr, check=True)
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; see above. (On Debian, Python needs python3-venv.)")
    stamp.write_text(wanted.hexdigest())


def main(words: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("vocabframe needs Python 3.11 or newer.")
    testing = words[:1] == ["test"]
    install("test" if testing else "core")
    if testing:
        os.chdir(ROOT)
    command = [str(PYTHON), "-m", *([*PYTEST, *words[1:]] if testing else ["vocabframe", *words])]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
