/* SPDX-License-Identifier: MIT */
/* For C and C++. With EXTRA=1 its smallest function makes the whole about 0.1% longer. */
#ifndef EXTRA
#define EXTRA 0
#endif

#ifdef __cplusplus
#define IN(space) space::
namespace shop
{
#else
#define IN(space)
#endif

static volatile unsigned int sink;

__attribute__((noinline)) static void heavy(unsigned int rounds)
{
	while (rounds--)
		sink = sink * 3 + 1;
}

__attribute__((noinline)) static void checksum(unsigned int rounds)
{
	while (rounds--)
		sink = sink ^ rounds;
}

#ifdef __cplusplus
}
#endif

int main(void)
{
	IN(shop) heavy(1000000);
	IN(shop) checksum(20000 + 1200 * EXTRA);
	return 0;
}
