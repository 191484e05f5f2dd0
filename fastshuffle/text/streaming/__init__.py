"""Runs Hadoop Streaming jobs."""
