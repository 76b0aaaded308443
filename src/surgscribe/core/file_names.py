"""The files that one command writes and another looks for.

Their names stand apart from their readers, some of which take longer to import than a search does.
"""

MODEL_FILE = "model.json"
PROBE_FILE = "probe.json"
RESULT_FILE = "result.json"

# In a described recording's folder.
FRAMES_FILE = "frames.jsonl"
REPORT_FILE = "report.html"
TIMELINE_FILE = "timeline.json"
VECTORS_FILE = "segments.safetensors"
"""Its array `vectors` has a row for each segment: the key frame's embedding, or zeros."""
