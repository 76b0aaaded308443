"""Find instruments on a frozen backbone's patches, and tell which are active."""
