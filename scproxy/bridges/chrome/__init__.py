"""The bridge to Chromium and Chrome, and the scripts that it puts into their pages."""
