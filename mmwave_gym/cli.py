"""The `mmwave-gym` command."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mmwave_gym import command
from mmwave_gym.arguments import (
    add_data_arguments,
    add_reading_arguments,
    assignment,
    data_keywords,
    read_recording,
)

_PICTURES = (".png", ".pdf", ".svg", ".jpg")


def _map(arguments: argparse.Namespace) -> None:
    from mmwave_gym import checks
    from mmwave_gym.city import Scenario
    from mmwave_gym.radio.constants import FLOOR_DBM

    madrid = arguments.scenario.lower() == "madrid"
    scenario = Scenario.madrid() if madrid else Scenario.from_toml(arguments.scenario)
    if arguments.resolution is not None:
        scenario = replace(scenario, resolution_m=arguments.resolution)
    # Mistakes in these should show before the tracing, not after it.
    if arguments.beam is not None:
        checks.integer("--beam", arguments.beam, 0, len(scenario.cells) - 1)
    output = arguments.output or Path(f"{Path(arguments.scenario).stem}.png")
    checks.choice("the suffix of --output", output.suffix.lower(), _PICTURES)
    if scenario.city.report is not None:
        print(scenario.city.report)

    radio_map = scenario.radio_map(progress=not arguments.quiet, threads=arguments.threads)
    strongest_dbm = radio_map.power_dbm.max(axis=1)
    print(f"{radio_map} in {radio_map.path}")
    print(
        f"{(strongest_dbm > FLOOR_DBM).mean():.1%} of points hear a beam, and "
        f"{(strongest_dbm > -100).mean():.1%} one above -100 dBm"
    )

    from mmwave_gym.canvas import save_figure
    from mmwave_gym.city.drawing import draw_map

    show = arguments.show if arguments.beam is None else arguments.beam
    save_figure(draw_map(radio_map, show), output)
    print(f"Drew {output}")


def _inspect(arguments: argparse.Namespace) -> None:
    from mmwave_gym import checks
    from mmwave_gym.sources.inspection import describe, draw_recording

    output = arguments.output or Path(f"{Path(arguments.files[0]).stem}.inspect.png")
    checks.choice("the suffix of --output", output.suffix.lower(), _PICTURES)
    reading = read_recording(arguments.files, arguments)
    print(describe(reading))
    if not arguments.no_picture:
        from mmwave_gym.canvas import save_figure

        save_figure(draw_recording(reading), output)
        print(f"Drew {output}")


def _export(arguments: argparse.Namespace) -> None:
    from mmwave_gym.export import check_output, labelled_samples, write_samples

    check_output(arguments.output)
    inputs = [Path(file).expanduser().resolve() for file in arguments.recording or ()]
    if arguments.output.resolve() in inputs:
        raise ValueError(f"{arguments.output} is the recording itself; give another --output")
    data = data_keywords(arguments)
    if not (arguments.env_id or data):
        raise ValueError("give an environment's ID, --recording or --scenario")
    env_id = arguments.env_id or f"BeamIA-{'Recorded' if 'recording' in data else 'City'}-v0"
    keywords = {"samples": arguments.samples, "seed": arguments.seed, **dict(arguments.set), **data}
    arrays = labelled_samples(env_id, **keywords)
    write_samples(arrays, arguments.output)
    samples, beams = arrays["power_db"].shape
    print(f"Wrote {samples:,} samples of {beams} beams to {arguments.output}: {', '.join(arrays)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmwave-gym", description="Radio maps and data for mmWave beam management."
    )
    parser.add_argument("--version", action="version", version=version("mmwave-gym"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    about = "trace a scenario's radio map, or take it from the cache, and draw it"
    radio_map = commands.add_parser("map", help=about, description=about)
    radio_map.set_defaults(handler=_map)
    radio_map.add_argument("scenario", help='a TOML file, or "madrid"')
    radio_map.add_argument(
        "-o", "--output", type=Path, help="the picture to write (default: SCENARIO.png, here)"
    )
    view = radio_map.add_mutually_exclusive_group()
    view.add_argument(
        "--show",
        choices=("coverage", "best-beam"),
        default="coverage",
        help="the strongest beam's RSRP (default), or which beam that is",
    )
    view.add_argument("--beam", type=int, help="draw this beam, counted from 0 over all stations")
    radio_map.add_argument("--resolution", type=float, metavar="M", help="in place of the file's")
    radio_map.add_argument("--threads", type=int, help="default: one for each core")
    radio_map.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")

    about = "say how a recording is understood, and draw it"
    inspect = commands.add_parser("inspect", help=about, description=about)
    inspect.set_defaults(handler=_inspect)
    inspect.add_argument("files", nargs="+", metavar="FILE", help="one file, or one for each cell")
    picture = inspect.add_mutually_exclusive_group()
    picture.add_argument(
        "-o", "--output", type=Path, help="the picture to write (default: FILE.inspect.png, here)"
    )
    picture.add_argument("--no-picture", action="store_true")
    add_reading_arguments(inspect)

    about = "write any source as a labelled data set"
    export = commands.add_parser("export", help=about, description=about)
    export.set_defaults(handler=_export)
    add = export.add_argument
    add("env_id", nargs="?", help="BeamIA-... for receivers, BeamHO-... for walks")
    add("-o", "--output", type=Path, required=True, help="a .npz or .parquet file")
    add("--samples", type=int, help="how many to draw (default: 50,000); a recording goes whole")
    add("--seed", type=int, default=0)
    pairs: dict[str, Any] = {"type": assignment, "action": "append", "metavar": "NAME=VALUE"}
    add("--set", default=[], help="an environment setting, such as station=all", **pairs)
    add_data_arguments(export)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    return command.run(_parser(), arguments)


if __name__ == "__main__":
    raise SystemExit(main())
