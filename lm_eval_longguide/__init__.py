"""LongGuide for lm-evaluation-harness.

Every Python start imports this module through the discovery hook, so it imports nothing.
"""
