"""From a task to a plan, and from a plan to an ordinary workflow, which is proved and run."""
