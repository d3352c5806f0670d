"""What readers and writers share: the account of signals and of losses, annotations, triggers and MNE."""
