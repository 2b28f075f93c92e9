"""Run each notebook alone in an empty folder, in an environment that lacks pbcl, as Colab does.

The set-up cell installs the last commit from a local git URL.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import notebooks

# Colab comes with a kernel and its own torch, which the set-up cell must leave in place.
PREINSTALLED = ["ipykernel", "nbclient"]
EXECUTE = (
    "import sys, nbclient, nbformat;"
    "nbclient.execute(nbformat.read(sys.argv[1], 4), timeout=None, kernel_name='python3',"
    "skip_cells_with_tag='Colab skips none')"
)
TORCH_VERSION = "from importlib.metadata import version; print(version('torch'))"


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py alone", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NOTEBOOK", help="such as 01; all by default")
    chosen = notebooks.named(parser.parse_args().names or [""], notebooks.chapters())
    torch = re.findall(r"(?m)^torch==.*", (notebooks.ROOT / "requirements.txt").read_text())

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        venv.create(home / "env", with_pip=True)
        programs = home / "env" / ("Scripts" if os.name == "nt" else "bin")
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PATH"] = f"{programs}{os.pathsep}{os.environ.get('PATH', '')}"
        environment["JUPYTER_PREFER_ENV_PATH"] = "1"
        environment.setdefault("PBCL_RUNS", str(home / "runs"))  # like runs kept on Drive

        def python(*arguments: str, folder: Path = home) -> str:
            command = [str(programs / "python"), *arguments]
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            return done.stdout

        python("-m", "pip", "install", "--no-compile", *PREINSTALLED, *torch)
        own_torch = python("-c", TORCH_VERSION)
        for path in chosen:
            folder = home / path.stem
            folder.mkdir()
            notebook = notebooks.with_repository(notebooks.read(path), notebooks.ROOT.as_uri())
            notebooks.write(folder / path.name, notebook)
            python("-c", EXECUTE, path.name, folder=folder)
            if python("-c", TORCH_VERSION) != own_torch:
                sys.exit(f"{path.name} replaced the environment's torch.")
            python("-m", "pip", "uninstall", "--yes", "pbcl")
            print(f"{path.name} ran alone.", flush=True)


if __name__ == "__main__":
    main()
