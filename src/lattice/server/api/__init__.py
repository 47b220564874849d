"""The HTTP API and the Studio's files. A request passes `guard`, and then meets its route."""
