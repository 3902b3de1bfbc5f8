"""The code that runs inside the sandbox, in one process with the kernel or with the reference.

Nothing that it says is trusted. It imports no other part of Kernelfeed, to start quickly.
"""
