"""Estimators for scikit-learn and River. Each module imports its library, which onlearn does not require."""
