"""Train and compare many captioners under one protocol."""
