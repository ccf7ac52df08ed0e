/* SPDX-License-Identifier: MIT */
/* The guest's interfaces. There is no DHCP client, and the user network's addresses are fixed. */
#include <arpa/inet.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define GUEST_ADDRESS "10.0.2.15"
#define NETMASK	      "255.255.255.0"
#define GATEWAY	      "10.0.2.2"
#define NAME_SERVER   "10.0.2.3"
#define RESOLV_CONF   "/etc/resolv.conf"

static struct sockaddr address_of(const char *text)
{
	const union {
		struct sockaddr_in inet;
		struct sockaddr any;
	} address = { .inet = { .sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text) } };

	return address.any;
}

static bool join_user_network(int fd)
{
	const struct ifreq address = { .ifr_name = "eth0", .ifr_addr = address_of(GUEST_ADDRESS) };
	const struct ifreq netmask = { .ifr_name = "eth0", .ifr_netmask = address_of(NETMASK) };
	const struct ifreq up = { .ifr_name = "eth0", .ifr_flags = IFF_UP };
	const struct rtentry route = {
		.rt_dst = address_of("0.0.0.0"),
		.rt_genmask = address_of("0.0.0.0"),
		.rt_gateway = address_of(GATEWAY),
		.rt_flags = RTF_UP | RTF_GATEWAY,
	};

	return ioctl(fd, SIOCSIFADDR, &address) == 0 && ioctl(fd, SIOCSIFNETMASK, &netmask) == 0 &&
	       ioctl(fd, SIOCSIFFLAGS, &up) == 0 && ioctl(fd, SIOCADDRT, &route) == 0;
}

/* The host's name server may be on its loopback. A bind mount can never change the host's file. */
static void use_name_server(void)
{
	static const char own[] = "/dev/.resolv.conf";
	FILE *file = fopen(own, "we");

	require(file, "write %s", own);
	fputs("nameserver " NAME_SERVER "\n", file);
	fclose(file);
	mount(own, RESOLV_CONF, NULL, MS_BIND, NULL);
}

void network_start_loopback(void)
{
	const struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	ioctl(fd, SIOCSIFFLAGS, &loopback);
	close(fd);
}

void network_join(void)
{
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	require(join_user_network(fd), "set up eth0, which needs CONFIG_VIRTIO_NET");
	use_name_server();
	close(fd);
}
