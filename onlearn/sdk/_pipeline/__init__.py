"""What the daemon wraps round a learner: conversion, scaling, rehearsal and calibration."""
