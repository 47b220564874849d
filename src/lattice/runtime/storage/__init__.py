"""What outlasts a run, and where it is kept: the journal's place, memory and routers."""
