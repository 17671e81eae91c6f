"""`coincast`: the model, and a file for each of its parts."""

from coinbench_forecasters.coincast.model import Coincast as Coincast
