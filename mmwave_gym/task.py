"""What the frozen descriptions of all tasks hold."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from mmwave_gym.sources.source import Plain, Source

Settings = TypeVar("Settings")


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Settings]):
    """All that an agent may know in advance. Agents are built from it and saved with it.

    Attributes:
        beams: N, the number of beams.
        cells: the cell of each beam, counted from 0.
        settings: the task's own.
        source: the source's name.
        source_settings: the keywords that made the source, as pairs, less its data.
        fingerprint: a digest of the source.
    """

    kind: ClassVar[str]
    settings_class: ClassVar[type]

    beams: int
    cells: tuple[int, ...]
    settings: Settings
    source: str
    source_settings: tuple[tuple[str, Plain], ...]
    fingerprint: str

    @classmethod
    def on(cls, source: Source, settings: Settings, **more: Any) -> Self:
        return cls(
            beams=len(source.cells),
            cells=tuple(source.cells.tolist()),
            settings=settings,
            source=source.name,
            source_settings=tuple(source.settings.items()),
            fingerprint=source.fingerprint,
            **more,
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        restored = {
            "cells": tuple(saved["cells"]),
            "settings": cls.settings_class(**saved["settings"]),
            "source_settings": tuple((name, value) for name, value in saved["source_settings"]),
        }
        return cls(**(saved | restored))
