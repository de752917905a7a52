"""The shipped agents of the NR task."""

from typing import Any

SHIPPED: dict[str, tuple[str, str, dict[str, Any]]] = {}
