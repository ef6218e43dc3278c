"""Many jobs: running them, ranking them, and reporting on them."""
