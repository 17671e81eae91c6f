"""coinbench: does this model forecast a coin better than "tomorrow equals today", and does sentiment help it?

`run` runs a benchmark, `load` opens its results, and `forecast` uses the winner. Subclass `Forecaster` and `register`
it to add a model. `__init__.pyi` lists every public name.
"""

import lazy_loader

# So that `--help` and the workers pay only for what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _load_pyfunc(path: str) -> object:
    """MLflow calls this to load a logged model, which therefore names no module that could move."""
    from coinbench.serve.saved_model import load_model

    return load_model(path)
