// A word that is no instruction on any target.
#include "fault.h"

__global__ void illegal_instruction() {
  if (chosen()) asm volatile(".long 0xffffffff");  // FAULT
}

int main() {
  provoke(illegal_instruction);
  return 0;
}
