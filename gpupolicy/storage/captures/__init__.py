"""Turns files that other tools wrote into the evidence that the probe would have sent."""
