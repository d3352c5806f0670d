"""The audit: statistics on any gate's log, and the experiment that attacks the gate with recordings."""
