"""The rules that only `run` reports. Each words a cause that the emulator has named."""

ISSUED = "the copy is issued here"
