"""The few values that every layer shares, errors, and safe reading and writing of files."""
