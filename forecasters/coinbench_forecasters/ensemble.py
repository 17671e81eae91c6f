from coinbench import Forecaster, register


@register("ensemble")
class Ensemble(Forecaster):
    """The mean of price-only EMD-LSTM and SSLSTM, reusing their fits (Arslan 2025)."""

    uses_sentiment = "optional"
    members = ("emd-lstm:none", "sslstm")
