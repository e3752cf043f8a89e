// An assert that fails.
#include <cassert>

#include "fault.h"

__global__ void failed_assert(int answer) {
  if (chosen()) assert(answer == 42);  // FAULT
}

int main() {
  provoke(failed_assert, 41);
  return 0;
}
