/* SPDX-License-Identifier: MIT */
/* zero_range DEVICE OFFSET SIZE: fails unless the device can zero the range without being sent it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	if (argc == 4 &&
	    fallocate(open(argv[1], O_WRONLY), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      strtol(argv[2], NULL, 0), strtol(argv[3], NULL, 0)) == 0)
		return 0;
	perror("zero_range");
	return 1;
}
