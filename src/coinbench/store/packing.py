"""A stored file is one Parquet table, with the rest of its content as JSON in the table's metadata."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from coinbench.audit import Leak
from coinbench.evaluate import CellResult
from coinbench.task import Outcome
from coinbench.tuning import Trial

METADATA_KEY = b"coinbench"
DAMAGE = (OSError, ValueError, KeyError, TypeError, pa.ArrowException)


def pack_result(result: CellResult) -> bytes:
    table = pa.table({}) if result.forecasts is None else pa.Table.from_pandas(result.forecasts, preserve_index=False)
    return _pack(table, asdict(replace(result, forecasts=None)))


def unpack_result(path: Path) -> CellResult:
    table, fields = _unpack(path)
    forecasts = table.to_pandas() if table.num_columns else None
    fields |= {"forecasts": forecasts, "trials": [Trial(**trial) for trial in fields["trials"]]}
    return CellResult(**fields)


def pack_outcome(outcome: Outcome) -> bytes:
    arrays = {name: array for name in ("forecasts", "in_sample") if (array := getattr(outcome, name)) is not None}
    fields = {
        "shapes": {name: array.shape for name, array in arrays.items()},
        "curves": outcome.curves,
        "leak": outcome.leak and [outcome.leak.origin.isoformat(), outcome.leak.difference],
        "seconds": outcome.seconds,
    }
    return _pack(pa.table({name: [array.ravel()] for name, array in arrays.items()}), fields)


def unpack_outcome(path: Path) -> Outcome:
    table, fields = _unpack(path)
    arrays: dict[str, Any] = {
        name: np.reshape(table[name][0].values.to_numpy(), shape) for name, shape in fields["shapes"].items()
    }
    leak = fields["leak"] and Leak(pd.Timestamp(fields["leak"][0]), fields["leak"][1])
    return Outcome(**arrays, curves=fields["curves"], leak=leak, seconds=fields["seconds"])


def _pack(table: pa.Table, fields: dict[str, Any]) -> bytes:
    sink = pa.BufferOutputStream()
    table = table.replace_schema_metadata({METADATA_KEY: json.dumps(fields, default=str)})
    parquet.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return bytes(sink.getvalue())


def _unpack(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    table = parquet.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True).read()
    return table, json.loads(table.schema.metadata[METADATA_KEY])
