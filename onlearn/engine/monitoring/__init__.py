"""What operators see: alarms, activity and counters."""
