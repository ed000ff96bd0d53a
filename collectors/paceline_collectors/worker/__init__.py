"""The process that runs workloads. It needs only the standard library."""
