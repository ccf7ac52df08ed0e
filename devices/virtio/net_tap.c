/* SPDX-License-Identifier: MIT */
/* A link to a tap interface of the host. */
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "devices/virtio/net.h"

struct tap {
	struct net_link link;
	int fd;
	size_t header_size; /* of what comes before each frame */
	struct virtio_watch watch;
};

static struct tap *to_tap(struct net_link *link)
{
	return container_of(link, struct tap, link);
}

static void send_frame(struct net_link *link, const uint8_t *frame, size_t size)
{
	const struct tap *tap = to_tap(link);
	struct virtio_net_hdr no_offload = { 0 };
	const struct iovec iov[] = { { &no_offload, tap->header_size }, { (void *)frame, size } };

	while (writev(tap->fd, iov, G_N_ELEMENTS(iov)) < 0 && errno == EINTR)
		continue;
}

static size_t receive_frame(struct net_link *link, uint8_t *frame)
{
	struct tap *tap = to_tap(link);
	struct virtio_net_hdr header;
	const struct iovec iov[] = { { &header, tap->header_size }, { frame, NET_FRAME_LIMIT } };
	const ssize_t size = readv(tap->fd, iov, G_N_ELEMENTS(iov));

	/* Any other error means that the interface is gone, and would poll as ready for ever. */
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		virtio_watch_start(&tap->watch, link->device, NET_RECEIVE, tap->fd, G_IO_IN);
	return CLAMP(size - (ssize_t)tap->header_size, 0, NET_FRAME_LIMIT);
}

static void destroy(struct net_link *link)
{
	virtio_watch_cancel(&to_tap(link)->watch);
	close(to_tap(link)->fd);
}

static bool open_tap(struct tap *tap, const char *interface, GError **error)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };

	if (!*interface || g_strlcpy(request.ifr_name, interface, IFNAMSIZ) >= IFNAMSIZ)
		return virtio_fail(error, "'%s' cannot name an interface; use 1 to %d bytes",
				   interface, IFNAMSIZ - 1);
	tap->fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (tap->fd < 0)
		return virtio_fail(error, "cannot open /dev/net/tun (%s); use --net user",
				   g_strerror(errno));
	if (ioctl(tap->fd, TUNSETIFF, &request) == 0)
		return true;
	(void)virtio_fail(
		error,
		"cannot use the tap %s (%s); make one with 'ip tuntap add NAME mode tap user $USER'",
		interface, g_strerror(errno));
	close(tap->fd);
	return false;
}

struct net_link *net_tap_new(const char *interface, GError **error)
{
	struct tap tap = { .link = { send_frame, receive_frame, destroy, NULL } };

	return open_tap(&tap, interface, error) ? g_memdup2(&tap, sizeof(tap)) : NULL;
}

/* The tap may have served a card with offloads before, and would still leave checksums undone. */
struct net_link *net_tap_adopt(int fd, GError **error)
{
	const int header_size = sizeof(struct virtio_net_hdr);
	struct tap tap = { .link = { send_frame, receive_frame, destroy, NULL }, .fd = fd };
	struct ifreq request = { 0 };

	if (ioctl(fd, TUNGETIFF, &request) != 0 || ioctl(fd, TUNSETOFFLOAD, 0) != 0 ||
	    ioctl(fd, TUNSETVNETHDRSZ, &header_size) != 0 ||
	    !g_unix_set_fd_nonblocking(fd, TRUE, NULL)) {
		(void)virtio_fail(error, "descriptor %d is not a tap (%s); check the <interface>",
				  fd, g_strerror(errno));
		close(fd);
		return NULL;
	}
	tap.header_size = request.ifr_flags & IFF_VNET_HDR ? header_size : 0;
	return g_memdup2(&tap, sizeof(tap));
}
