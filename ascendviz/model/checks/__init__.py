"""What can go wrong in a kernel, how the model notices, and how it says so."""
