"""Tunes, fits, backtests and audits one cell. It describes the work as tasks, and schedules none of it.

In: a `Cell`. Out: its `CellResult`.
It may import plan and the steps before it.
"""
