"""Jobs: tasks, the driver that runs them, and their results."""
