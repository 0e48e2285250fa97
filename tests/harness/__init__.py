"""Runs real pipelines in processes of their own."""

from tests.harness.classes import CONVENTIONS, PROBE, subject
from tests.harness.runner import BACKENDS, EXAMPLES, ROOT, Result, Runner

__all__ = ["BACKENDS", "CONVENTIONS", "EXAMPLES", "PROBE", "ROOT", "Result", "Runner", "subject"]
