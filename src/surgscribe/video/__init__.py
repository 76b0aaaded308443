"""Frames from video files and image folders, found by time."""
