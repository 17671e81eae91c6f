"""The built-in forecasters, one file a family. They use only the public API of coinbench."""
