# Intel Gaudi 2 and Gaudi 3. Extend it, and add what is yours: the count, the driver, firmware, a power cap.
#
# Driver and device ids: HabanaAI/drivers.accel.habanalabs.kernel, drivers/accel/habanalabs (4058b6e1).
# There is no matrix here. Take your release's row from Intel's support matrix.
version: 1
name: intel-gaudi
description: Intel Gaudi 2 or Gaudi 3

match: {models: &models [Gaudi 2, Gaudi 3]}

gpus:
  vendor: intel
  model: *models
  bound_driver: habanalabs
