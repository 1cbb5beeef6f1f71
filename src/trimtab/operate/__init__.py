"""What the commands for a running cluster read and ask for: logs, events, trees and passes."""
