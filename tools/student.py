"""Copy the project to a new folder, without the solutions and without the tests."""

import argparse
import shutil
from pathlib import Path

import notebooks

FILES = "README.md _config.yml _toc.yml index.md pyproject.toml run.py .gitignore"
FOLDERS = "book pbcl tools benchmarks"
LEFT_OUT = shutil.ignore_patterns("runs", "my-files", "__pycache__", ".ipynb_checkpoints")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py student", description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    target, root = parser.parse_args().folder.resolve(), notebooks.ROOT
    if target.exists():
        parser.error(f"{target} exists already")
    if any(target.is_relative_to(root / name) for name in FOLDERS.split()):
        parser.error(f"{target} is inside a folder that would be copied")
    for name in FOLDERS.split():
        shutil.copytree(root / name, target / name, ignore=LEFT_OUT)
    for file in [*(root / name for name in FILES.split()), *root.glob("requirements*.txt")]:
        shutil.copy(file, target)
    for path in notebooks.chapters(target):
        notebook = notebooks.read(path)
        notebook["cells"] = [c for c in notebook["cells"] if not notebooks.tagged(c, "solution")]
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
        notebooks.write(path, notebook)
    print(f"The student edition is in {target}. Build it there with: python run.py book")


if __name__ == "__main__":
    main()
