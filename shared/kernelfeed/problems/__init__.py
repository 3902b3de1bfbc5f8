"""The bundle, which is all that is needed to run a kernel, and the formats that it is read from."""
