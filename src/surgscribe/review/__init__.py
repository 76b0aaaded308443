"""From recordings to timelines, reports and a library that can be searched."""
