"""Puts a dataset together from files or DataFrames that a user passes directly."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from coinbench.config import validate
from coinbench.data.spec import DatasetFile, DatasetSpec
from coinbench.errors import InputError
from coinbench.settings import PathLike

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
            sources[_name(series, "series")] = {"series": series, **self.keys["sentiment"]}
        for scorer in [] if posts is None else self.scorers or ["vader"]:
            sources[scorer] = {"posts": posts, "scorer": scorer, **self.keys["posts"]}
        spec = validate(DatasetSpec, {"prices": prices, "sentiment": sources, **self.keys["prices"]}, "option")
        return DatasetFile(_name(prices, "prices"), spec)

    def flags(self) -> dict[str, Any]:
        settings = {f"{kind}_{key}": value for kind, keys in self.keys.items() for key, value in keys.items()}
        return {**self.data, "scorer": self.scorers, **settings}


def dataset_of_prices(reference: str) -> DatasetFile | None:
    """The dataset that `--prices` would make, if the reference is a file or a folder of prices."""
    if reference.lower().endswith(".toml") or not Path(reference).exists():
        return None
    return DatasetFile(_name(reference, "prices"), DatasetSpec(prices=Path(reference)))


def _name(data: Data, default: str) -> str:
    return default if isinstance(data, pd.DataFrame | pd.Series) else Path(data).resolve().name.split(".")[0] or default
