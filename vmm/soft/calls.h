/* SPDX-License-Identifier: MIT */
/*
 * How a program in a measured x86 guest calls the soft engine: it runs `nopl SOFT_CALL_MARK(%rax)`
 * with the call in EAX, and a buffer's address and size in RDI and ESI. Anywhere else that is a
 * NOP. The guest stands still during a call, so it cannot tell how long the host took. The guest's
 * init includes this file.
 */
#ifndef VMM_SOFT_CALLS_H
#define VMM_SOFT_CALLS_H

#define SOFT_CALL_MARK	   0x76756d70 /* "pmuv" */
#define SOFT_CALL_MAX_SIZE 4096

enum soft_call {
	/* Programs have these two built in, from pmuvm_region.h. The buffer is the region's name.
	 */
	SOFT_CALL_BEGIN_REGION = 1,
	SOFT_CALL_END_REGION = 2,

	/* Its caller is init, which is never counted, and alone may make the calls that follow. */
	SOFT_CALL_INTRODUCE = 16,
	SOFT_CALL_CHECKPOINT, /* a snapshot may be taken here */
	SOFT_CALL_STOP,
	/* These give the bytes that they moved in RAX. That is all of them, unless the stream ends.
	 */
	SOFT_CALL_SEND,
	SOFT_CALL_RECEIVE,
	SOFT_CALL_READ_INPUT,

	/* From init's child, which is about to execute the command. */
	SOFT_CALL_START = 32,
};

#endif
