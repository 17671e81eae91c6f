"""What a forecaster or a scorer is, and how one is found, loaded and sent to a worker.

In: entry points and the working folder's `forecasters/`. Out: classes by name, and digests of their code.
It may import base.
"""
