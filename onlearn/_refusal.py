"""What stands in the way of a command, or of a daemon's start."""


class Refused(Exception):
    """It is no bug, and its message gives the cure, so it is shown with no traceback."""
