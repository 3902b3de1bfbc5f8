"""The problems, honest variants and mutants of `bench_checker`."""
