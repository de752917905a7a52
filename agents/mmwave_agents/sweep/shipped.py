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
    "adaptive-los-5": ("adaptive", "BeamIA-LoS-v0", {"budget": 5}),
    "adaptive-los-7": ("adaptive", "BeamIA-LoS-v0", {"budget": 7}),
    "adaptive-nlos-12": ("adaptive", "BeamIA-NLoS-v0", {"budget": 12}),
    "adaptive-nlos-24": ("adaptive", "BeamIA-NLoS-v0", {"budget": 24}),
    "adaptive-nlos-2x6": ("adaptive", "BeamIA-NLoS-v0", {"budget": 12, "beams_per_step": 6}),
    "adaptive-nlos-3x4": ("adaptive", "BeamIA-NLoS-v0", {"budget": 12, "beams_per_step": 4}),
    "adaptive-nlos-2x12": ("adaptive", "BeamIA-NLoS-v0", {"budget": 24, "beams_per_step": 12}),
    "adaptive-nlos-3x8": ("adaptive", "BeamIA-NLoS-v0", {"budget": 24, "beams_per_step": 8}),
    "adaptive-madrid": ("adaptive", "BeamIA-Madrid-v0", {}),
    "adaptive-madrid-west": ("adaptive", "BeamIA-Madrid-v0", {"area": "west"}),
}
