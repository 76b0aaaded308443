"""From pixels to scenes."""
