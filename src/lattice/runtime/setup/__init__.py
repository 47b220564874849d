"""Binds a workflow to the models, tools and agents of lattice.toml, and checks it."""
