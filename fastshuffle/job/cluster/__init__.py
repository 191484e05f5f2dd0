"""Runs a job's attempts on the workers of a dask.distributed cluster."""

from fastshuffle.job.cluster.executor import Cluster

__all__ = ["Cluster"]
