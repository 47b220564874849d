"""`Router`, its settings, and the routing of a workflow's steps."""
