"""Lets all tox environments share one installation, which takes minutes and gigabytes with torch in it."""

from tox.plugin import impl
from tox.tox_env.api import ToxEnv


@impl
def tox_before_run_commands(tox_env: ToxEnv) -> None:
    # tox rebuilds a folder that it last used under another environment's name, so forget the name.
    with tox_env.cache.compare(None, ToxEnv.__name__):
        pass
