"""Estimators and statistics that workflows share."""
