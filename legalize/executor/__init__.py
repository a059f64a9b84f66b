"""Private: NumPy kernels by op and version, and the loop that runs them. It knows no graph and no rule."""
