"""Writes a new plugin's first file."""

import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from coinbench.base.atomic import write_whole
from coinbench.base.errors import InputError
from coinbench.plugins import local_code, registry


def write_plugin(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
        raise InputError(f"{name!r}: a name has letters, digits, - and _, and starts with a letter, as my-model does")
    if holder := registry.forecasters().get(name):
        raise InputError(f"the name {name!r} is taken ({registry.origin(holder)}); choose another")
    stem = re.sub(r"^(test_|conftest)", r"my_\1", name.lower().replace("-", "_"))
    path = Path(local_code.FOLDER) / f"{stem}.py"
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    class_name = "".join(word.title() for word in re.split("[-_]", name))
    if keyword.iskeyword(class_name) or class_name in ("Features", "Forecaster", "History"):
        class_name = f"My{class_name}"
    template = Template(files("coinbench.plugins").joinpath("plugin.py.txt").read_text(encoding="utf-8"))
    write_whole(path, template.substitute(name=name, class_name=class_name).encode(), "the folder")
    return path
