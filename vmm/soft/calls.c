/* SPDX-License-Identifier: MIT */
/* Answers a measured guest's calls. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "vmm/soft/measuring.h"

/* How soon a call that waits for the host notices that the machine has been stopped. */
#define STOP_CHECK_MS 50

/* Moves all the bytes unless the stream ends, so that how they arrived makes no difference. */
static uint32_t transfer(const struct machine *machine, int fd, short direction, uint8_t *data,
			 uint32_t size, int *cause)
{
	uint32_t done = 0;

	while (done < size && machine_should_run(machine)) {
		if (poll(&(struct pollfd){ fd, direction, 0 }, 1, STOP_CHECK_MS) <= 0)
			continue;

		const ssize_t moved = direction == POLLIN ? read(fd, data + done, size - done) :
							    write(fd, data + done, size - done);

		if (moved < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		if (moved < 0 && cause)
			*cause = errno;
		if (moved <= 0)
			break;
		done += (uint32_t)moved;
	}
	return done;
}

static bool answer_init(struct soft *soft, uint32_t call, void *data, uint32_t *size)
{
	struct measurement *measurement = soft->measuring->measurement;

	switch (call) {
	case SOFT_CALL_CHECKPOINT:
		measurement->reached_checkpoint = true;
		if (measurement->stops_at_checkpoint)
			machine_stop(soft->machine, STOP_QUIT, 0);
		return false;
	case SOFT_CALL_STOP:
		measurement->is_complete = soft->measuring->has_started;
		return false;
	case SOFT_CALL_SEND:
		*size = transfer(soft->machine, measurement->messages, POLLOUT, data, *size, NULL);
		return true;
	case SOFT_CALL_RECEIVE:
		*size = transfer(soft->machine, measurement->messages, POLLIN, data, *size, NULL);
		return true;
	case SOFT_CALL_READ_INPUT:
		*size = transfer(soft->machine, measurement->input, POLLIN, data, *size,
				 &measurement->input_errno);
		return true;
	default:
		return false;
	}
}

bool measuring_call(struct soft *soft, uint32_t call, void *data, uint32_t *size)
{
	struct measuring *measuring = soft->measuring;
	const uint64_t space = soft->isa->address_space(soft);

	if (call == SOFT_CALL_INTRODUCE && !measuring->init) {
		measuring->init = space;
	} else if (space == measuring->init) {
		return *size <= SOFT_CALL_MAX_SIZE && answer_init(soft, call, data, size);
	} else if (call == SOFT_CALL_START && !measuring->has_started) {
		measuring->has_started = true;
		measuring->launcher = space;
	} else if (call == SOFT_CALL_BEGIN_REGION && measuring->runs_command) {
		measuring_begin_region(measuring, data, *size);
	} else if (call == SOFT_CALL_END_REGION && measuring->runs_command) {
		measuring_end_region(measuring, data, *size);
	}
	return false;
}
