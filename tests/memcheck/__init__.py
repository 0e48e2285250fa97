"""Runs pipelines that reach the `unsafe` code under valgrind."""
