"""The GRAC paper's baselines. Each has its own mechanism, at GRAC's size and on GRAC's trainer."""
