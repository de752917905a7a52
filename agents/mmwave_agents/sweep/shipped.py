"""The shipped agents of the sweep task."""

from typing import Any

SHIPPED: dict[str, tuple[str, str, dict[str, Any]]] = {
    "deepia-paper-los-6": ("deepia-paper", "BeamIA-LoS-v0", {"budget": 6}),
    "deepia-paper-los-7": ("deepia-paper", "BeamIA-LoS-v0", {"budget": 7}),
    "deepia-paper-nlos-7": ("deepia-paper", "BeamIA-NLoS-v0", {"budget": 7}),
    "deepia-paper-nlos-24": ("deepia-paper", "BeamIA-NLoS-v0", {"budget": 24}),
    "deepia-los-7": ("deepia", "BeamIA-LoS-v0", {"budget": 7}),
    "deepia-nlos-7": ("deepia", "BeamIA-NLoS-v0", {"budget": 7}),
    "deepia-nlos-24": ("deepia", "BeamIA-NLoS-v0", {"budget": 24}),
    "deepia-los-5": ("deepia", "BeamIA-LoS-v0", {"budget": 5}),
    "deepia-nlos-12": ("deepia", "BeamIA-NLoS-v0", {"budget": 12}),
    "deepia-madrid": ("deepia", "BeamIA-Madrid-v0", {}),
    "deepia-madrid-west": ("deepia", "BeamIA-Madrid-v0", {"area": "west"}),
}
