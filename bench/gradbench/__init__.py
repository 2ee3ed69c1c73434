"""The inputs and the JAX peers of ../gradbench.py."""
