"""What every controller shares: watches, the queue, the dependency index, status and events."""
