"""The functions that answer calls, a family a file. A call with none is named, and fails."""
