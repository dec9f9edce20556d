//go:build gc && !purego

#include "textflag.h"

// A frame pointer points to the one before it, and the return address is the next word.
// A goroutine's second word is the top of its stack, which cgo relies on too.
TEXT ·fingerprint(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ TLS, CX
	MOVQ 0(CX)(TLS*1), CX
	MOVQ 8(CX), CX // the highest frame pointer that can be read
	SUBQ $16, CX
	MOVQ SP, DX    // the last frame pointer: each is above the one before
	MOVQ BP, BX
	MOVQ $0x9e3779b97f4a7c15, SI
	XORQ AX, AX

frame:
	CMPQ  BX, DX
	JLS   done
	CMPQ  BX, CX
	JHI   done
	ROLQ  $29, AX
	XORQ  8(BX), AX
	IMULQ SI, AX
	MOVQ  BX, DX
	MOVQ  0(BX), BX
	JMP   frame

done:
	MOVQ AX, ret+0(FP)
	RET
