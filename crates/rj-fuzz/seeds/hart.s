# Makes each system call, and then adds to a number for ever.
.macro system number, a, b=0, c=0, d=0
  li a7, \number; li a0, \a; li a1, \b; li a2, \c; li a3, \d
  ecall
.endm
.globl _start
_start:
  system 214, 0x100000
  system 222, 0x200000, 8192, 3, 0x32
  system 63, 0, 0x200000, 16
  system 64, 1, 0x200000, 16
  system 66, 1, 0x200000, 2
  system 215, 0x201000, 4096
  la a0, number
1:
  ld a1, (a0)
  divu a2, a1, a0
  add a1, a1, a0
  sd a1, (a0)
  j 1b
.data
number: .quad 1
.bss
.zero 4096
