"""A reader who has only the built site runs the replication, is disconnected, and goes on.

Colab is imitated by an environment that has this one's libraries but no pbcl, and a mock Drive.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from tests.book.projects import copy_of_the_project, edit, task, write_sample_as_snli
from tools import notebooks

pytestmark = [pytest.mark.book, pytest.mark.skipif(os.name == "nt", reason="it needs symlinks")]

MOCK_DRIVE = """import os
def mount(mountpoint):
    os.symlink(os.environ["DRIVE"], mountpoint)
"""
# Colab imports itself as a kernel starts. This one also notes each model that starts to train.
START_UP = """import os, google.colab
from torch.optim.optimizer import register_optimizer_step_pre_hook
def note(optimizer, *_, seen=[]):
    if optimizer not in seen:
        if len(seen) == int(os.environ["DISCONNECT_AFTER"]):
            os._exit(1)
        seen.append(optimizer)
        with open("trained", "a") as log:
            log.write("model ")
register_optimizer_step_pre_hook(note)
"""
RUN_ALL = """import nbclient, nbformat
notebook = nbformat.read("replicate.ipynb", 4)
nbclient.execute(notebook, timeout=600, skip_cells_with_tag="Colab skips none")
nbformat.write(notebook, "replicate.ipynb")
"""


class Machine:
    """A fresh disk, with the notebook in its working folder."""

    def __init__(self, disk, notebook):
        self.disk, self.content = disk, disk / "content"
        venv.create(disk / "env", symlinks=True)
        (packages,) = (disk / "env").glob("lib/*/site-packages")
        for library in Path(sysconfig.get_path("purelib")).iterdir():
            if not re.search("pbcl|__pycache__", library.name):
                (packages / library.name).symlink_to(library)
        files = {
            "mock/google/colab/__init__.py": "",
            "mock/google/colab/drive.py": MOCK_DRIVE,
            "ipython/profile_default/startup/colab.py": START_UP,
            "content/replicate.ipynb": notebook.read_text("utf-8"),
        }
        for name, text in files.items():
            (disk / name).parent.mkdir(parents=True, exist_ok=True)
            (disk / name).write_text(text, "utf-8")

    def run_all(self, disconnect_after=-1):
        """What it wrote to standard error."""
        ours = {"DISCONNECT_AFTER": disconnect_after, "PYTHONPATH": self.disk / "mock"}
        ours |= {"HOME": self.disk, "IPYTHONDIR": self.disk / "ipython", "PIP_NO_INDEX": 1}
        command = [self.disk / "env/bin/python", "-c", RUN_ALL]
        settings = os.environ | {name: str(value) for name, value in ours.items()}
        done = subprocess.run(command, cwd=self.content, env=settings, capture_output=True)
        return done.stderr.decode()

    def trained(self):
        return len((self.content / "trained").read_text().split())


def buttons(project):
    """Each button at the top of the replication's page, and the steps under them."""
    task(project, "preview", "replicate")
    page = project / "_build/preview/_build/html/book/replicate.html"
    top = BeautifulSoup(page.read_bytes(), "html.parser").select_one("h1 + .run-it")
    found = {link.text: link["href"] for link in top.select("a.button")}
    return found, page.parent, top.select_one("details[open] ol").text


def test_from_the_site_to_seven_tables_across_a_disconnect(tmp_path, monkeypatch):
    offered, folder, steps = buttons(copy_of_the_project(tmp_path / "project"))
    assert list(offered) == ["Download the notebook", "Download the wheel"]
    assert re.search("Upload notebook.*GPU.*upload the wheel.*KEEP_RUNS_ON_DRIVE.*Run all", steps)
    notebook, wheel = (Path(shutil.copy(folder / link, tmp_path)) for link in offered.values())
    shutil.rmtree(tmp_path / "project")
    edit(notebook, "KEEP_RUNS_ON_DRIVE = False", "KEEP_RUNS_ON_DRIVE = True")
    (tmp_path / "drive" / "MyDrive").mkdir(parents=True)
    monkeypatch.setenv("DRIVE", str(tmp_path / "drive"))
    write_sample_as_snli(tmp_path, monkeypatch)

    machine = Machine(tmp_path / "disk", notebook)
    assert "Upload pbcl's wheel" in machine.run_all()
    (machine.content / "drive").unlink()
    shutil.move(wheel, machine.content)
    assert "Kernel died" in machine.run_all(disconnect_after=2) and machine.trained() == 2

    shutil.rmtree(machine.disk)
    machine = Machine(tmp_path / "disk", notebook)
    errors = machine.run_all()
    assert "Traceback" not in errors and machine.trained() == 1, errors
    cells = notebooks.read(machine.content / notebook.name)["cells"]
    shown = str([cell.get("outputs") for cell in cells])
    assert re.findall(r"<strong>Table (\d)\. ", shown) == list("1234567")
    assert "<img src" in shown and "pbcl: " not in shown and "Nothing was trained" not in shown
    assert not [*machine.content.glob("runs")]
