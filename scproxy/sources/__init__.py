"""Files in and out: loads any source or plan, and writes outputs safely."""
