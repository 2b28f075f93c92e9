"""Set up the project in .venv, then build the book, test it or open the notebooks."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
# -P keeps the working folder off the import path, as it is for the jupyter-book command.
JUPYTER_BOOK = ["-P", "-c", "from jupyter_book.cli.main import main; main()"]
BUILD = [*JUPYTER_BOOK, "build", ".", "--all", "-W"]

COMMANDS = {
    "book": "train what is missing and build the site in _build/html",
    "test": "run the tests; further arguments go to pytest",
    "lab": "open the notebooks in JupyterLab",
    "pdf": "build _build/pbcl.pdf; needs Chromium or Chrome",
    "student": "DIR: copy the project without its solutions",
    "address": "URL: write the repository's address into the book and the notebooks",
    "alone": "[NOTEBOOK ...]: run notebooks alone in a clean environment, as Colab does",
    "install": "only set up .venv, with the tools for development",
}


def python(*arguments: str) -> None:
    """Run the environment's Python in the project's root, and stop if it fails."""
    environment = {**os.environ, "JUPYTER_PREFER_ENV_PATH": "1"}
    environment["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    for name in ("PBCL_DATA", "PBCL_RUNS", "PBCL_STUDY", "NLTK_DATA"):
        if environment.get(name):  # notebooks run in book/, where a relative path would miss
            paths = environment[name].split(os.pathsep)
            environment[name] = os.pathsep.join(str(Path(p).expanduser().resolve()) for p in paths)
    if status := subprocess.call([str(PYTHON), *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(requirements: str) -> None:
    """Install once, and again whenever the requirements change or the project moves."""
    listed = ("requirements.txt", "requirements-dev.txt", "pyproject.toml")
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in listed) + bytes(ROOT))
    stamp = VENV / f"installed-{requirements}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print("Installing into .venv. The first time takes some minutes.", flush=True)
    if not (PYTHON.exists() and any(PROGRAMS.glob("pip*"))):
        venv.create(VENV, with_pip=True)
    python("-m", "pip", "install", "--quiet", "-r", requirements)
    stamp.write_text(wanted.hexdigest())


def main() -> None:
    listing = "\n".join(f"  {name:<8} {text}" for name, text in COMMANDS.items())
    parser = argparse.ArgumentParser(
        description=f"{__doc__}\n\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--strict", action="store_true", help="fail where a stand-in would be used")
    options, rest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"pbcl needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if options.strict:
        os.environ["PBCL_STRICT"] = "1"
    if options.command in ("student", "address", "alone"):  # these need no environment
        tool = ROOT / "tools" / f"{options.command}.py"
        sys.exit(subprocess.call([sys.executable, str(tool), *rest]))

    install(
        "requirements-dev.txt" if options.command in ("test", "install") else "requirements.txt"
    )
    if options.command == "book":
        print("The first build trains three models: about ten minutes on two cores.", flush=True)
        python(*BUILD, "--keep-going", *rest)
    elif options.command == "pdf":
        python("tools/pdf.py", "--check")
        python(*BUILD, "--keep-going", "--builder", "singlehtml", *rest)
        python("tools/pdf.py")
    elif options.command == "test":
        python(
            "-m", "pytest", *(rest or ["-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"])
        )
    elif options.command == "lab":
        python("-m", "jupyterlab", "book", *rest)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
