"""The HTTP API and the Studio's files. Routes parse, call the runtime and shape its answer."""
