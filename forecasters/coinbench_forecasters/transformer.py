from typing import TYPE_CHECKING, Annotated

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field, PositiveFloat, PositiveInt

from coinbench import History, NetworkForecaster, register

if TYPE_CHECKING:
    from torch import nn


@register("transformer")
class Transformer(NetworkForecaster):
    """Time2Vec, encoder layers, average pooling and a dense head (Zhao 2022)."""

    columns = ("close", "open", "high", "low", "volume")

    window: PositiveInt = 8
    learning_rate: PositiveFloat = 0.001
    sines: PositiveInt = 7
    layers: PositiveInt = 1
    heads: PositiveInt = 4
    head_width: PositiveInt = 8
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1

    search_space = {
        "window": IntDistribution(4, 24, log=True),
        "layers": IntDistribution(1, 2),
        "head_width": IntDistribution(4, 8, step=4),
        "dropout": FloatDistribution(0, 0.3),
        "learning_rate": FloatDistribution(5e-4, 1e-2, log=True),
    }

    def build(self, inputs: int, horizon: int) -> "nn.Module":
        from torch import nn

        from coinbench_forecasters.layers import GlobalAveragePooling, Head, Time2Vec

        width = self.heads * self.head_width
        return nn.Sequential(
            Time2Vec(self.sines),
            nn.Linear(inputs + 1 + self.sines, width),
            *(
                nn.TransformerEncoderLayer(width, self.heads, 2 * width, dropout=0.0, batch_first=True)
                for _ in range(self.layers)
            ),
            GlobalAveragePooling(),
            nn.Dropout(self.dropout),
            Head(width, horizon),
        )


@register("transfer-transformer")
class TransferTransformer(Transformer):
    """The Transformer trained on another coin, then fine-tuned or applied unchanged (Zhao 2022)."""

    uses_source = True

    fine_tune: bool = True

    search_space = {**Transformer.search_space, "fine_tune": CategoricalDistribution([True, False])}

    def fit(self, history: History, horizon: int) -> None:
        if history.source is None:
            raise ValueError("transfer needs another coin as history.source")
        self.start(history.source, horizon)
        self.train(history.source, horizon, curve_prefix="source_")
        # The weights carry over; the scales are each coin's own.
        self.learn_scales(history)
        if self.fine_tune:
            self.train(history, horizon)
