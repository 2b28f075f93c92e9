"""Rebuild every page on every build: Sphinx cannot see that a page depends on the package."""

from typing import Any


def setup(app: Any) -> dict[str, bool]:
    app.connect("env-get-outdated", lambda app, env, *changes: sorted(env.found_docs))
    return {"parallel_read_safe": True, "parallel_write_safe": True}
