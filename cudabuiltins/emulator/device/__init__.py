"""Memory that outlives a launch, and the scheduling of clusters and blocks. It never knows who launched."""
