"""Finds the causes behind a launch's faults, by experiment.

One bug makes many faults. So the block that showed the first is run again with an edit of its operations,
such as another count for a wait. An edit that makes faults vanish is their cure, and tells their cause. The
search goes on with that edit in place, so a second bug gets a finding of its own. Its budget counts
instructions, so its result never depends on the machine.
"""
