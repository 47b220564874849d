"""Built-in agents, written as ordinary workflows that the compiler then lowers.

Each is given `$in.task`, and its output is an object of three fields: `output`, the critic's
`score` or null, and a reason that makes the AGENT step unsure, or null. What a user, a tool or
a model wrote enters this source only as a `$literal`, a schema or a JSON string.
"""
