"""The versions that `ping` reports."""

VERSION = "0.2.0"
PROTOCOL = 1
