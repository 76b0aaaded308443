"""Readers for data sets as their authors ship them."""
