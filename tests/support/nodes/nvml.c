/* One GPU behind the NVML calls that the probe makes. Functions that are left out are missing, as on an old driver. */
#include <string.h>
#include <unistd.h>

#define TEXT(name, text) int nvmlDeviceGet##name(void *gpu, char *out, unsigned size) { strcpy(out, text); return 0; }
#define ONE(name, value) int nvmlDeviceGet##name(void *gpu, unsigned *out) { *out = value; return 0; }
#define TWO(name, a, b) int nvmlDeviceGet##name(void *gpu, unsigned *x, unsigned *y) { *x = a; *y = b; return 0; }

int nvmlInitWithFlags(unsigned flags) { while (INIT < 0) sleep(60); return INIT; }
const char *nvmlErrorString(int code) { return "error"; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **gpu) { *gpu = "gpu"; return 0; }
int nvmlDeviceGetPciInfo_v3(void *gpu, char *info) { strcpy(info + 36, "00000000:13:00.0"); return 0; }
int nvmlDeviceGetMemoryInfo(void *gpu, unsigned long long *total) { *total = 81559ULL << 20; return 0; }
int nvmlDeviceGetTotalEccErrors(void *gpu, int uncorrected, int lifetime, unsigned long long *count) {
    *count = uncorrected && !lifetime ? 3 : 70;
    return 0;
}
int nvmlDeviceGetRemappedRows(void *gpu, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    *corrected = *failed = 0;
    *uncorrected = *pending = 1;
    return 0;
}
int nvmlDeviceGetNvLinkState(void *gpu, unsigned link, unsigned *active) { *active = link != 4; return link < 18 ? 0 : 3; }
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *celsius) { *celsius = 41; return 0; }
int nvmlDeviceGetTemperatureThreshold(void *gpu, int which, unsigned *celsius) { *celsius = 89; return 0; }
int nvmlDeviceGetPersistenceMode(void *gpu, unsigned *mode) { return 4; }
ONE(CurrentClocksThrottleReasons, 0x84)
ONE(PowerUsage, 312500)
ONE(EnforcedPowerLimit, 500000)
TWO(EccMode, 1, 1)
TWO(MigMode, 0, 0)
TEXT(Name, "NVIDIA H100 80GB HBM3")
