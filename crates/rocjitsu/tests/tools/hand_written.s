; What compilers do not write. The kernel stores 111 to its one argument.
	.text
	.globl "odd name"
	.protected "odd name"
	.p2align 8
	.type "odd name", @function
"odd name":
	s_load_dwordx2 s[0:1], s[0:1], 0
	; A far jump forwards and one backwards, through a third register.
	s_getpc_b64 s[4:5]
	s_add_i32 s6, ahead, 4
	s_add_u32 s4, s4, s6
	s_addc_u32 s5, s5, 0
	s_setpc_b64 s[4:5]
behind:
	v_add_u32 v1, lit(1), v1
	v_mov_b32 v0, 0
	global_store_dword v0, v1, s[0:1]
	s_endpgm
	.type s0, @object
"s0":
	.long 110, 0xffffffff, 0xd1ff0000
	.size s0, 12
	.long 0xd1010000, 0x00000201, 0xffffffff ; Data, of which the start decodes as an illegal v_add_f32.
ahead:
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, "s0"@rel32@lo+4
	s_addc_u32 s5, s5, "s0"@rel32@hi+12
	s_load_dword s7, s[4:5], 0
	.long 0xbf8c3080 ; s_waitcnt 0, with spare bits set
	v_mov_b32 v1, s7
	.long 0xd1010002, 0x03fe0301 ; v_add_f32_e64, with a third source
	s_getpc_b64 s[4:5]
	s_add_i32 s6, behind, 4
	s_abs_i32 s6, s6
	s_sub_u32 s4, s4, s6
	s_subb_u32 s5, s5, 0
	s_setpc_b64 s[4:5]

	.rodata
	.asciz "text; \"quoted\" \\ // 'not' a comment\n"
	.p2align 6
	.globl "odd name.kd"
	.type "odd name.kd", @object
"odd name.kd":
	.long 0, 0, 8, 0
	.quad "odd name"@rel64+16
	.zero 24
	.long 0xc00, 4, 8, 0 ; No directive sets the priority.

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.printf: ["1:1:4:%d\x3b # \"x\"\n"]
amdhsa.kernels:
  - {.name: !str n, .symbol: odd name.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8,
     .vgpr_count: 4, .max_flat_workgroup_size: 64, .custom: [[1, -2], [], {a: !str 12, b: true}],
     .args: [{.name: !str y, .type_name: "pair<int, int>*", .offset: 0, .size: 8, .value_kind: global_buffer}]}
...
	.end_amdgpu_metadata
