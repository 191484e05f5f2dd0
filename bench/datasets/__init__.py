"""The inputs that workloads share."""
