"""Puts a dataset together from files or DataFrames that a user passes directly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from coinbench.base.config import validate
from coinbench.base.errors import InputError
from coinbench.base.settings import PathLike
from coinbench.data.spec import DatasetFile, DatasetSpec
from coinbench.read.formats.files import COMPRESSED

Data: TypeAlias = PathLike | pd.DataFrame


@dataclass(frozen=True, eq=False)
class OwnFiles:
    data: Mapping[str, Data | None]
    """By the flag that gave it: prices, posts or sentiment."""
    keys: Mapping[str, Mapping[str, Any]]
    """For each of those, keys as in a dataset file."""
    scorers: list[str] | None

    def dataset(self) -> DatasetFile | None:
        prices, posts, series = self.data["prices"], self.data["posts"], self.data["sentiment"]
        for kind, keys in self.keys.items():
            if keys and self.data[kind] is None:
                raise InputError(f"the setting {next(iter(keys))!r} needs --{kind}; a dataset's file holds its own")
        if self.scorers and posts is None:
            raise InputError("--scorer needs --posts")
        if prices is None:
            if posts is not None or series is not None:
                raise InputError("--posts and --sentiment need --prices")
            return None

        sources: dict[str, Any] = {}
        if series is not None:
            sources[_feed_name(series) or "series"] = {"series": series, **self.keys["sentiment"]}
        for scorer in [] if posts is None else self.scorers or ["vader"]:
            name = f"{file}-{scorer}" if (file := _feed_name(posts)) else scorer
            sources[name] = {"posts": posts, "scorer": scorer, **self.keys["posts"]}
        keys = {"prices": prices, "sentiment": sources, **self.keys["prices"]}
        return DatasetFile(_name(prices, "prices"), validate(DatasetSpec, keys, "option"), keys=self._lasting(keys))

    def _lasting(self, keys: dict[str, Any]) -> dict[str, Any]:
        """All that can be read again later, which a DataFrame cannot."""
        sources = {
            name: source | {kind: Path(source[kind]).resolve()}
            for name, source in keys["sentiment"].items()
            for kind in source.keys() & {"posts", "series"}
            if not _is_frame(source[kind])
        }
        lasting = keys | {"prices": "prices" if _is_frame(keys["prices"]) else keys["prices"], "sentiment": sources}
        return dict(json.loads(json.dumps(lasting, default=str)))

    def flags(self) -> dict[str, Any]:
        settings = {f"{kind}_{key}": value for kind, keys in self.keys.items() for key, value in keys.items()}
        return {**self.data, "scorer": self.scorers, **settings}


def is_prices(reference: str) -> bool:
    """Whether it is a file or a folder of prices, not a dataset's name or file."""
    return not reference.lower().endswith(".toml") and Path(reference).exists()


def dataset_of_prices(reference: str, keys: Mapping[str, Any] | None = None) -> DatasetFile:
    """The dataset that `--prices` made, given the keys that its run remembers."""
    spec = validate(DatasetSpec, {**(keys or {}), "prices": reference}, "option")
    return DatasetFile(_name(reference, "prices"), spec)


def _feed_name(data: Data | None) -> str | None:
    """Its file's name, so that two feeds that are tried on the same prices are two rows."""
    if data is None or _is_frame(data):
        return None
    path = Path(data).resolve()
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem


def _name(data: Data, default: str) -> str:
    return default if _is_frame(data) else Path(data).resolve().name.split(".")[0] or default


def _is_frame(data: object) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)
