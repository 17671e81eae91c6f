"""The command line. Each command imports what it needs, so that `--help` is quick."""

import signal
import sys

from coinbench.cli.commands import app
from coinbench.console import notice
from coinbench.errors import InputError


def main() -> None:
    # As Ctrl-C does, so that workers and servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="coinbench")
    except InputError as error:
        notice(f"error: {error}", "red")
        sys.exit(2)
