"""`emd-lstm`: the model, the decomposition into frequency bands, and the cache of those bands."""

from coinbench_forecasters.emd.model import EmdLstm as EmdLstm
