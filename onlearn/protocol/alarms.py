"""The names of the alarms."""

# These rest on what a model has learned, so an undo ends them.
LESSON_ALARMS = (
    "drift_detected",
    "rare_label_lost",
    "label_rate_changed",
    "inputs_changed",
    "predictions_shifted",
)
MODEL_ALARMS = (*LESSON_ALARMS, "labels_stopped", "undertrained")
ALARMS = (*MODEL_ALARMS, "rules_outdated", "disk_nearly_full")
