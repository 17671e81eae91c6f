"""Measures how often the verdicts and the audits are wrong, where the truth is known: `tox -e calibrate`."""

import argparse

import leaks
import suspects
import verdicts

TABLES = {
    "verdicts": verdicts.table,
    "leaks": leaks.table,
    "samplers": leaks.samplers,
    "suspects": suspects.table,
    "catalog": suspects.catalog,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="calibrate", description=__doc__)
    parser.add_argument("table", nargs="?", choices=TABLES, default="verdicts")
    parser.add_argument("--markets", type=int, default=200, help="how many tries each row rests on")
    arguments = parser.parse_args()
    for number, row in enumerate(TABLES[arguments.table](arguments.markets)):
        if not number:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
