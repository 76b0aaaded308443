"""Time every command, as a whole process and as its Python call, at two sizes."""
