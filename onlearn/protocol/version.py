"""The versions that `ping` reports."""

VERSION = "0.1.0"
PROTOCOL = 1
