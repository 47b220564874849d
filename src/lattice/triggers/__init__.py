"""The sources of triggers. Each meets `contracts.sources.Source`, and loads on first use."""
