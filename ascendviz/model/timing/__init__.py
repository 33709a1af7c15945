"""How long things take. Every figure that comes from here is an estimate."""
