"""Say in words what happens in surgical video, show the evidence, and measure how right it is."""
