"""Runs templates in a process of their own, which is the only sure bound on their time and memory.

`pool` starts and asks such processes, `serving` is their loop, and `messages` go between the two.
"""
