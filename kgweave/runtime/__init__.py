"""Threads, JIT compilation, executors, checkpoints and progress reporting."""
