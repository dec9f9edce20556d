//go:build gc && !purego

#include "textflag.h"

// This is fingerprint_amd64.s, except that a frame pointer points just below its frame.
TEXT ·fingerprint(SB), NOSPLIT|NOFRAME, $0-8
	MOVD 8(g), R2 // the highest frame pointer that can be read
	SUB  $16, R2
	MOVD RSP, R3  // the last frame pointer: each is above the one before
	SUB  $16, R3
	MOVD R29, R1
	MOVD $0x9e3779b97f4a7c15, R4
	MOVD ZR, R0

frame:
	CMP  R3, R1
	BLS  done
	CMP  R2, R1
	BHI  done
	ROR  $35, R0
	MOVD 8(R1), R5
	EOR  R5, R0
	MUL  R4, R0
	MOVD R1, R3
	MOVD 0(R1), R1
	B    frame

done:
	MOVD R0, ret+0(FP)
	RET
