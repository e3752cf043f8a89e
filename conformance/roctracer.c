// CuPy links to AMD's tracing library, which Debian lacks. Only CuPy's profiler calls it.
#include <stdlib.h>

void roctracer_start(void) { abort(); }
void roctracer_stop(void) { abort(); }
