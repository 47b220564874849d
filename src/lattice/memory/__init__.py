"""The stores behind workflows' memory, in this process or in Redis, and search over them."""
