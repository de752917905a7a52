"""What the project's three commands share."""

import argparse
import sys
from collections.abc import Sequence


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None = None) -> int:
    """Call the `handler` that the parsed subcommand set, and return the exit status.

    Bad input ends in one line that names the cause, in place of a traceback.
    """
    parsed = parser.parse_args(arguments)
    try:
        return parsed.handler(parsed) or 0
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130
