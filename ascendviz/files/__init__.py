"""Reading and writing files: users' arrays, and traces."""
