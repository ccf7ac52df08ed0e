/* SPDX-License-Identifier: MIT */
/* The host's randomness. */
#ifndef DEVICES_VIRTIO_RNG_H
#define DEVICES_VIRTIO_RNG_H

#include "devices/virtio/virtio.h"

struct virtio_device *virtio_rng_new(void);

#endif
