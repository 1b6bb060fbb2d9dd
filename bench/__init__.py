"""The benchmarks of pg_fastdrop.  Start them with bench/run."""
