"""Marking, routing, training, prediction and entailment: the only package that imports torch."""

import os

# OpenMP reads this as torch loads. Threads that spin while they wait slow everything down on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
