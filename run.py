"""Set up the project in .venv, then build the book, test it or open the notebooks."""

import argparse
import hashlib
import os
import platform
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
# -P keeps the working folder off the import path, as it is for the jupyter-book command.
JUPYTER_BOOK = ["-P", "-c", "from jupyter_book.cli.main import main; main()"]
BUILD = [*JUPYTER_BOOK, "build", ".", "--all", "-q", "-W", "--keep-going"]

COMMANDS = {
    "book": "run the chapters that have changed, and build the site in _build/html",
    "preview": "PAGE ...: build only these pages, such as 04",
    "test": "run the tests; --book adds the slow ones, and other arguments go to pytest",
    "lab": "open the notebooks in JupyterLab",
    "verdict": "print the main study's verdict on each of the paper's claims",
    "notebooks": "NOTEBOOK ...: clear their outputs, and renew their set-up and test cases",
    "pdf": "build _build/pbcl.pdf; needs Chromium or Chrome",
    "student": "DIR: copy the last commit without its solutions",
    "assignments": "DIR: write the exercises as assignments for nbgrader",
    "address": "URL: write the repository's address into the book and the notebooks",
    "alone": "[NOTEBOOK ...]: run notebooks alone in a clean environment, as Colab does",
    "install": "only set up .venv, with the tools for development",
}
TOOLS = ("preview", "notebooks", "student", "assignments", "address", "alone")
NEEDS = {"test": "tests", **{name: f"tools/{name}.py" for name in TOOLS}}

# The pinned torch has wheels for these, and nests a file so deep that on Windows a longer path to
# the project would pass the limit of 260 characters.
OLDEST_PYTHON, NEWEST_PYTHON, OLDEST_MACOS, LONGEST_ROOT = (3, 11), (3, 14), 14, 60
OLDEST_GLIBC = (2, 28)


def python(*arguments: str, folder: Path = ROOT) -> None:
    """Run the environment's Python, and stop if it fails."""
    environment = {**os.environ, "JUPYTER_PREFER_ENV_PATH": "1"}
    environment["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    for name in ("PBCL_DATA", "PBCL_RUNS", "PBCL_STUDY", "NLTK_DATA"):
        if environment.get(name):  # notebooks run in book/, where a relative path would miss
            paths = environment[name].split(os.pathsep)
            environment[name] = os.pathsep.join(str(Path(p).expanduser().resolve()) for p in paths)
    if status := subprocess.call([str(PYTHON), *arguments], cwd=folder, env=environment):
        sys.exit(status)


def obstacle() -> str:
    """Why the pinned torch cannot be installed here, if it cannot."""
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        versions = "{}.{} to {}.{}".format(*OLDEST_PYTHON, *NEWEST_PYTHON)
        return f"This needs Python {versions}, and yours is {platform.python_version()}."
    if platform.system() == "Linux":
        library, version = platform.libc_ver()
        if library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
            needed = "glibc {}.{}".format(*OLDEST_GLIBC)
            return f"On Linux the pinned torch needs {needed} or later. Use a container, or Colab."
    if platform.system() == "Darwin":
        if platform.machine() != "arm64":
            return "torch has no wheels for Intel Macs or an Intel build of Python. Use Colab."
        if int(platform.mac_ver()[0].split(".")[0]) < OLDEST_MACOS:
            return f"The pinned torch needs macOS {OLDEST_MACOS} or later. Update, or use Colab."
    if platform.system() == "Windows":
        if sysconfig.get_platform() != "win-amd64":
            return "On Windows, torch needs the 64-bit (x64) build of Python."
        if len(str(ROOT)) > LONGEST_ROOT and not long_paths_enabled():
            return (
                "torch's files would pass Windows' limit of 260 characters in a path. Move the "
                "project to a short path such as C:\\pbcl, or turn on LongPathsEnabled."
            )
    return ""


def long_paths_enabled() -> bool:
    key = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
    return (
        b"0x1"
        in subprocess.run(
            ["reg", "query", key, "/v", "LongPathsEnabled"], capture_output=True
        ).stdout
    )


def usable() -> bool:
    """Whether .venv starts, has pip, and is of this version of Python."""
    test = f"import pip, sys; assert sys.version_info[:2] == {sys.version_info[:2]}"
    try:
        return not subprocess.run([PYTHON, "-I", "-c", test], capture_output=True).returncode
    except OSError:
        return False


def install(requirements: str) -> None:
    """Install once, and again whenever the requirements change or the project moves."""
    listed = ("requirements.txt", "requirements-dev.txt", "pyproject.toml")
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in listed) + bytes(ROOT))
    stamp, unfinished = VENV / f"installed-{requirements}", VENV / "installing"
    sound = usable() and not unfinished.exists()
    if sound and stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    if reason := obstacle():
        sys.exit(reason)
    if not sound:
        if VENV.exists():
            print(".venv is half made or belongs to another Python, so it is made anew.")
        venv.create(VENV, with_pip=True, clear=True)
    print("Installing into .venv. The first time takes some minutes.", flush=True)
    unfinished.touch()  # an interrupted pip can leave a package that only looks installed
    try:
        python("-m", "pip", "install", "--quiet", "-r", requirements)
    except SystemExit:
        unfinished.unlink()  # it stopped in good order, as when there is no network
        raise
    unfinished.unlink()
    stamp.write_text(wanted.hexdigest())


def main() -> None:
    # The student edition lacks some tasks.
    commands = [name for name in COMMANDS if (ROOT / NEEDS.get(name, "")).exists()]
    listing = "\n".join(f"  {name:<12} {COMMANDS[name]}" for name in commands)
    parser = argparse.ArgumentParser(
        description=f"{__doc__}\n\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--strict", action="store_true", help="fail where a stand-in would be used")
    options, rest = parser.parse_known_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(obstacle())
    if options.strict:
        os.environ["PBCL_STRICT"] = "1"
    install(
        "requirements-dev.txt" if options.command in ("test", "install") else "requirements.txt"
    )
    if options.command in TOOLS:
        python(str(ROOT / "tools" / f"{options.command}.py"), *rest, folder=Path.cwd())
    elif options.command == "book":
        print(
            "A first build takes up to 20 minutes on two cores. Stop it, and it goes on later.",
            flush=True,
        )
        python(*BUILD, *rest)
    elif options.command == "pdf":
        python("tools/pdf.py", "--check")
        python(*BUILD, "--builder", "singlehtml", *rest)
        python("tools/pdf.py")
    elif options.command == "test":
        # -rs lists each test that was skipped, and why.
        two_workers = ["-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"]
        python("-m", "pytest", "-rfEs", *rest, *(two_workers if set(rest) <= {"--book"} else []))
    elif options.command == "verdict":
        python("-m", "pbcl", "verdict", *rest, folder=Path.cwd())
    elif options.command == "lab":
        python("tools/notebooks.py", "--links")
        python("-m", "jupyterlab", "book/00-contents.ipynb", *rest)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
