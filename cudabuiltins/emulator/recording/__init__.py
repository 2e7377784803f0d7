"""Runs a cluster again, and records what a view needs: a timeline, or the scenes of a page."""
