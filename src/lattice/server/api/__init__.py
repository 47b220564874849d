"""The HTTP API and the Studio's files. Every request passes `guard` before it reaches a route."""
