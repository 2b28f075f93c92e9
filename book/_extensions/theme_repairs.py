"""Remove two things that Jupyter Book's theme and extensions add to every page by mistake."""

from typing import Any


def repair(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    # Thebe is never switched on, yet its settings are declared twice, which is a script error.
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]
    # With anything in it, a second header shows a second search box and takes over the menu button.
    context["theme_navbar_persistent"] = []


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", repair, priority=999)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
