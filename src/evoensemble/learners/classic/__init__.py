"""The ten learners of the heterogeneous bagging paper."""
