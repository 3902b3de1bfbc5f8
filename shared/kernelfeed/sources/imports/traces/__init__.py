"""Traces that SOL-ExecBench's and FlashInfer-Bench's own harnesses write."""
