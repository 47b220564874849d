"""`Workflow`, and the Python builder that adds nodes to one."""
