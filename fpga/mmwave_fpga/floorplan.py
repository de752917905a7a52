"""Fixed sites for the multipliers and the weight memories on an ECP5-85.

Left to itself, nextpnr scatters a tile's multipliers over the die, and the nets between them then
set the clock. Here the chain of tiles snakes along the three rows of DSP blocks.
"""

import re
from typing import Any, NamedTuple

from mmwave_fpga.design import Design


class Site(NamedTuple):
    x: int
    y: int
    name: str

    def __str__(self) -> str:
        return f"X{self.x}/Y{self.y}/{self.name}"


# From Project Trellis's tile grid of the LFE5U-85F.
_BLOCK_COLUMNS = (4, 13, 22, 31, 40, 49, 58, 69, 78, 87, 96, 105, 114)
_MULTIPLIER_ROWS = [
    [Site(x + offset, y, f"MULT18_{offset}") for x in _BLOCK_COLUMNS for offset in (0, 1, 4, 5)]
    for y in (10, 34, 58)
]
_RAM_SITES = [
    Site(x + 2 * index, y, f"EBR{index}")
    for y in (22, 46, 70, 82)
    for x in _BLOCK_COLUMNS
    for index in range(4)
]
_MULTIPLIER_TO_RAM_ROWS = 12

_WEIGHT_REGISTER = re.compile(r"dut\.core\.tile_(\d+)\.weight_(\d+)_(\d+)")
_WEIGHT_RAM = re.compile(r"dut\.core\.tile_(\d+)\.weights_(\d+)\.")

ECP5_MULTIPLIERS = sum(map(len, _MULTIPLIER_ROWS))


def multiplier_sites(design: Design) -> list[Site]:
    """A site for each multiplier, by tile, lane and tap."""
    whole_tiles = -(-design.tiles // len(_MULTIPLIER_ROWS)) * design.taps**2
    sites = []
    for number, row in enumerate(_MULTIPLIER_ROWS):
        margin = max(len(row) - whole_tiles, 0) // 8 * 4
        sites += row[margin : margin + whole_tiles][:: -1 if number % 2 else 1]
    return sites[: design.multipliers]


def pin_blocks(design: Design, module: dict[str, Any]) -> None:
    """Give `BEL` attributes to the cells of the top `module` of a Yosys JSON netlist."""
    sites = multiplier_sites(design)

    def site(tile: str, lane: str, tap: int) -> Site:
        return sites[(int(tile) * design.taps + int(lane)) * design.taps + tap]

    # Yosys renames multipliers, so each is known by the weight register that feeds it.
    site_by_net = {
        net["bits"][0]: site(found[1], found[2], int(found[3]))
        for name, net in module["netnames"].items()
        if (found := _WEIGHT_REGISTER.fullmatch(name))
    }
    free_rams = list(_RAM_SITES)
    for name, cell in sorted(module["cells"].items()):
        if cell["type"] == "MULT18X18D":
            for (net,) in (cell["connections"]["A0"], cell["connections"]["B0"]):
                if net in site_by_net:
                    cell["attributes"]["BEL"] = str(site_by_net[net])
        elif cell["type"].endswith("16KD") and free_rams and (found := _WEIGHT_RAM.match(name)):
            x, y, _ = site(found[1], found[2], design.taps // 2)
            y += _MULTIPLIER_TO_RAM_ROWS
            nearest = min(free_rams, key=lambda ram: abs(ram.x - x) + abs(ram.y - y))
            free_rams.remove(nearest)
            cell["attributes"]["BEL"] = str(nearest)
