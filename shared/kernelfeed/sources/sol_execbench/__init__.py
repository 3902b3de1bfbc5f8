"""NVIDIA's SOL-ExecBench leaderboard."""
