"""The driver.* rules: whether the driver is whole, suits the hardware and is still maintained."""
