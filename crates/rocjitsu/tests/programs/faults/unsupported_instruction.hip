// A real instruction that only a trap handler can use, which the simulator does not run.
#include "fault.h"

__global__ void unsupported_instruction() {
  if (chosen()) asm volatile("s_rfe_b64 s[0:1]");  // FAULT
}

int main() {
  provoke(unsupported_instruction);
  return 0;
}
