"""The format of a dataset file."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field, PlainValidator, PositiveFloat, field_validator, model_validator

from coinbench import settings
from coinbench.config import Config, read_toml, validate
from coinbench.history import NO_SENTIMENT
from coinbench.intervals import DAY, Interval, length, parse_interval, parse_moment
from coinbench.read.options import ReadOptions
from coinbench.read.prices import PriceOptions


class Remote(Config):
    """A file at an address, pinned by its checksum."""

    url: Annotated[str, Field(pattern="^https?://")]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def _location(given: Any) -> Any:
    if isinstance(given, dict):
        return Remote.model_validate(given)
    if isinstance(given, str | Path):
        return Path(given).expanduser()
    if isinstance(given, pd.DataFrame | pd.Series):
        return pd.DataFrame(given)
    raise ValueError(f"should be a path, or a table with url and sha256, but is {given!r}")


def _positive_interval(given: Any) -> Interval:
    interval = parse_interval(given)
    if length(interval) <= pd.Timedelta(0):
        raise ValueError(f"should be longer than zero, but is {given!r}")
    return interval


def _duration(given: Any) -> pd.Timedelta:
    duration = length(parse_interval(given))
    if duration < pd.Timedelta(0):
        raise ValueError(f"should not be negative, but is {given!r}")
    return duration


def _moment_after(given: Any) -> pd.Timestamp:
    """An inclusive end as an exclusive one. A date includes its whole day."""
    is_whole_day = type(given) is date or (isinstance(given, str) and len(given.strip()) <= len("2024-01-31"))
    return parse_moment(given) + (DAY if is_whole_day else pd.Timedelta(microseconds=1))


Location = Annotated[Path | Remote | pd.DataFrame, PlainValidator(_location)]
PositiveInterval = Annotated[Interval, PlainValidator(_positive_interval)]
Duration = Annotated[pd.Timedelta, PlainValidator(_duration)]
Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class SeriesSpec(ReadOptions):
    series: Location
    columns: Names | None = None
    period: PositiveInterval | None = None
    delay: Duration = pd.Timedelta(0)
    max_age: Duration | None = None
    description: str = ""


class Simulation(Config):
    days: Annotated[int, Field(ge=2, le=40_000)] = 1500
    price: PositiveFloat = 100.0
    volatility: Annotated[float, Field(gt=0, le=0.5)] = 0.03
    correlation: Annotated[float, Field(ge=-1, le=1)] = 0.0
    """Between a day's sentiment and the next day's return."""
    seed: Annotated[int, Field(ge=0)] = 0


class DatasetSpec(PriceOptions):
    prices: Location | None = None
    simulate: Simulation | None = None
    interval: PositiveInterval | None = None
    start: Annotated[pd.Timestamp, PlainValidator(parse_moment)] | None = None
    end: Annotated[pd.Timestamp, PlainValidator(_moment_after)] | None = None
    sentiment: dict[str, SeriesSpec] = {}
    description: str = ""
    source: str = ""
    terms: str = ""
    weaknesses: list[str] = []

    @field_validator("sentiment")
    @classmethod
    def _none_is_taken(cls, sources: dict[str, Any]) -> dict[str, Any]:
        if NO_SENTIMENT in sources:
            raise ValueError(f"{NO_SENTIMENT!r} stands for no sentiment; give the source another name")
        return sources

    @model_validator(mode="after")
    def _has_prices(self) -> "DatasetSpec":
        if (self.prices is None) == (self.simulate is None):
            raise ValueError("give either the key 'prices' or a [simulate] table")
        return self


@dataclass(frozen=True, eq=False)
class DatasetFile:
    name: str
    spec: DatasetSpec
    path: Path | None = None
    """None for a dataset put together from flags or arguments."""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()


def find_dataset(reference: str, base: Path = Path()) -> DatasetFile:
    """A dataset by its name in the catalog, or by its path from `base`."""
    path = settings.locate("dataset", "datasets", reference, base)
    spec = validate(DatasetSpec, read_toml(path), path)
    name = path.stem if spec.simulate is None or "simulated" in path.stem else f"simulated-{path.stem}"
    return DatasetFile(name, spec, path)
