/* SPDX-License-Identifier: MIT */
/* A measured guest's dealings with the host, none of which lets the host's timing in. */
#include <fcntl.h>
#include <linux/random.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

size_t measured_call(enum soft_call call, const void *buffer, size_t size)
{
	size_t result = call;

#ifdef __x86_64__
	__asm__ volatile("nopl %c3(%%rax)"
			 : "+a"(result)
			 : "D"(buffer), "S"(size), "i"(SOFT_CALL_MARK)
			 : "memory");
#endif
	return result;
}

size_t measured_transfer(enum soft_call call, const void *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const size_t wanted =
			size - done < SOFT_CALL_MAX_SIZE ? size - done : SOFT_CALL_MAX_SIZE;
		const size_t moved = measured_call(call, (const char *)buffer + done, wanted);

		done += moved;
		if (moved < wanted)
			break;
	}
	return done;
}

static bool send_bytes(int fd, const void *data, size_t size)
{
	return measured_transfer(SOFT_CALL_SEND, data, size) == size;
}

static bool receive_bytes(int fd, void *data, size_t size)
{
	return measured_transfer(SOFT_CALL_RECEIVE, data, size) == size;
}

bool is_measured(void)
{
	return getenv(EXEC_MEASURED_VARIABLE);
}

void measured_connect(void)
{
	message_set_transport((struct message_transport){ send_bytes, receive_bytes });
	measured_call(SOFT_CALL_INTRODUCE, NULL, 0);
	measured_call(SOFT_CALL_CHECKPOINT, NULL, 0);
	/* The engine that resumes the snapshot has not met init yet. */
	measured_call(SOFT_CALL_INTRODUCE, NULL, 0);
}

/*
 * Linux takes a new seed when its last is old enough, from the timing of interrupts. If that came
 * at the command's first request, any change to the command would change its hash tables too.
 */
void measured_fix_seed(void)
{
	const int device = open("/dev/urandom", O_RDONLY);

	ioctl(device, RNDRESEEDCRNG);
	close(device);
}
