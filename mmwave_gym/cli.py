"""The `mmwave-gym` command."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from mmwave_gym import command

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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmwave-gym", description="Environments and radio maps for mmWave beam management."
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
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    return command.run(_parser(), arguments)


if __name__ == "__main__":
    raise SystemExit(main())
