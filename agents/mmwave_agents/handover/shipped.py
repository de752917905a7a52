"""The shipped agents of the handover task."""

from typing import Any

SHIPPED: dict[str, tuple[str, str, dict[str, Any]]] = {
    **{
        f"staged-madrid-{db}": ("staged", "BeamHO-Madrid-v0", {"noise_db": db})
        for db in (0, 1, 3, 5)
    },
    **{
        f"recurrent-madrid-{db}": ("recurrent", "BeamHO-Madrid-v0", {"noise_db": db})
        for db in (3, 5)
    },
    "recurrent-madrid-west": ("recurrent", "BeamHO-Madrid-v0", {"area": "west"}),
}
