"""Importing this does the work that takes most of a daemon's start and first request."""

import gc

import onlearn.cli.main
import onlearn.server.daemon  # noqa: F401
from onlearn.protocol.prescan import load_kernel
from onlearn.sdk.registry import Registry

Registry()
load_kernel()
gc.freeze()
