"""Libraries that are installed only on request, as the project's extras."""

from importlib import import_module
from types import ModuleType


def require(module_name: str, extra: str) -> ModuleType:
    """Import a module of an extra, or raise an error with the command that installs it."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs the {extra} extra ({error}); in your clone of mmwave-gym, run: "
            f"pip install -e '.[{extra}]'",
            name=error.name,
        ) from error
