"""Logs, traces and metrics. The SDKs are imported only by a process that exports."""
