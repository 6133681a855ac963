"""The bridges to Android phones and to the emulator."""
