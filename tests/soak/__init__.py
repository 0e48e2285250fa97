"""A long run on each backend, with everything that can change changing."""
