"""Benchmarks of vsm against other libraries, which are called its peers.

Run `python -m bench --help` for the options. docs/benchmarks.md explains the method.

A suite is a module whose `run(runner)` yields pairs of a table's name and its rows. A contender is
a function that prepares its input and returns the `Work` to be timed.
"""
