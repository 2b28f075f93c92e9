"""Print the single-page build to _build/pbcl.pdf with Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "_build"
BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-pdf-header-footer "
    "--generate-pdf-document-outline --virtual-time-budget=60000"
)


def find_browser() -> str | None:
    named = os.environ.get("PBCL_BROWSER")
    return next(filter(None, map(shutil.which, [named] if named else BROWSERS)), None)


def main() -> None:
    browser = find_browser()
    if browser is None:
        sys.exit("A PDF needs Chromium or Chrome. Install one, or set PBCL_BROWSER to its path.")
    if "--check" in sys.argv:
        return
    page, pdf = BUILD / "singlehtml" / "index.html", BUILD / "pbcl.pdf"
    pdf.unlink(missing_ok=True)
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        places = [f"--user-data-dir={profile}", f"--print-to-pdf={pdf}", page.as_uri()]
        command = [browser, *FLAGS.split(), *as_root, *places]
        done = subprocess.run(command, capture_output=True, text=True)
    if not pdf.exists():
        sys.exit(f"{browser} wrote no PDF:\n{done.stderr}")
    print(f"The book is in {pdf}")


if __name__ == "__main__":
    main()
