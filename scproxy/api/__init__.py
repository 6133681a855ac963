"""The operations that users call. The command line is a thin layer over these."""
