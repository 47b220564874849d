"""From lattice.toml and a workflow to a checked program, with its models, tools and agents."""
