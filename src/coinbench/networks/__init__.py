"""The base class of torch networks, their one training loop, and its fast CPU layers.

In: a history and an untrained network. Out: the trained network.
It may import base and plugins.
"""
