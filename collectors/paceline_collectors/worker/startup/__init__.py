"""How a process comes to be a worker of one snapshot."""
