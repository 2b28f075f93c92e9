"""Write the repository's address into the book's configuration and the set-up cells."""

import argparse
import json
import re
from pathlib import Path

import notebooks

ADDRESS = re.compile(r"https://[\w.-]+(:\d+)?(/[\w.~-]+){2,}")
BLOCK = re.compile(r"(?s)(?<=# address: begin\n).*?(?=# address: end)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py address", description=__doc__)
    parser.add_argument("url", help="such as https://github.com/OWNER/NAME")
    parser.add_argument("--branch", default="main", help="the branch to open and install (main)")
    options = parser.parse_args()
    url = options.url.rstrip("/").removesuffix(".git")
    on_github = url.startswith("https://github.com/")
    if not ADDRESS.fullmatch(url) or (on_github and url.count("/") != 4):
        parser.error(f"{options.url!r} is not of the form https://HOST/OWNER/NAME")
    if not re.fullmatch(r"\w[\w./-]*", options.branch):
        parser.error(f"{options.branch!r} is not the name of a branch")
    write(notebooks.ROOT, url, options.branch)
    print(f"The notebooks install from {url}. Commit the change, and push it there.")


def write(root: Path, url: str, branch: str) -> None:
    """An empty `url` removes the address."""
    # Colab opens only GitHub.
    colab = "https://colab.research.google.com" if url.startswith("https://github.com/") else ""
    block = f"repository:\n  url: {url}\n  branch: {json.dumps(branch)}\n" if url else ""
    block += f'launch_buttons:\n  colab_url: "{colab}"\n  binderhub_url: ""\n'
    config = root / "_config.yml"
    text, found = BLOCK.subn(lambda _: block, config.read_text("utf-8"))
    if not found:
        raise SystemExit("_config.yml has lost its '# address: begin' and '# address: end' lines.")
    config.write_text(text, "utf-8")
    for path in notebooks.chapters(root):
        address = f"{url}@{branch}" if url else ""
        notebooks.write(path, notebooks.with_repository(notebooks.read(path), address))


if __name__ == "__main__":
    main()
