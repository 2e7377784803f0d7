"""Text scans that tell which files need a parse."""
