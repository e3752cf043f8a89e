// Stands in for AMD's libraries that CuPy and JAX link to, and that Debian lacks. None of them computes anything.
#include <stdlib.h>

// libroctracer64.so.4: only CuPy's profiler calls it.
void roctracer_start(void) { abort(); }
void roctracer_stop(void) { abort(); }

// librocprofiler-sdk.so.1 and librocm_smi64.so.1: JAX goes on without them when they fail to start.
int rocprofiler_force_configure(void) { return 1; }
int rsmi_init(void) { return 1; }
int rsmi_status_string(void) { return 1; }
