"""Joins the steps into `coinbench.run` and `coinbench.check`.

In: a user's arguments. Out: `Results`, or a forecaster's breaches of the contract.
It may import every step but cli.
"""
