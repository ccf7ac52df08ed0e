/* SPDX-License-Identifier: MIT */
/* Registers from XSAVE images of a CPU with AVX-512 and APX, in both forms. */
#include "arch/x86/xsave.h"
#include "tests/unit/unit.h"

#define XSTATE_BV 64
#define XCOMP_BV  65

/* The compacted offsets are worked out by hand. 9 is PKRU; 11 is a supervisor's; 17 is aligned. */
static const struct {
	uint32_t number, size, standard, flags, compacted;
} components[] = {
	{ 1, 256, 160, 0, 160 },  { 2, 256, 576, 0, 576 },    { 5, 64, 1088, 0, 832 },
	{ 6, 512, 1152, 0, 896 }, { 7, 1024, 1664, 0, 1408 }, { 9, 8, 2688, 0, 2432 },
	{ 11, 16, 0, 1, 2440 },	  { 17, 64, 2752, 2, 2496 },  { 19, 128, 960, 0, 2560 },
};

static struct xsave_layout layout;
static uint64_t image[512];
static uint64_t words[REGISTER_MAX_WORDS];

static uint64_t pattern(uint64_t component, uint64_t index)
{
	return component << 32 | index;
}

static void make_image(bool compacted)
{
	memset(image, 0xee, sizeof(image));
	image[XSTATE_BV] = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(components); i++) {
		const uint32_t offset =
			compacted ? components[i].compacted : components[i].standard;

		xsave_learn(&layout, components[i].number,
			    (uint32_t[]){ components[i].size, components[i].standard,
					  components[i].flags, 0 });
		image[XSTATE_BV] |= 1U << components[i].number;
		for (uint32_t word = 0; word < components[i].size / 8; word++)
			image[offset / 8 + word] = pattern(components[i].number, word);
	}
	/* Known to the CPU, but in neither image. */
	xsave_learn(&layout, 3, (uint32_t[]){ 64, 960, 0, 0 });
	xsave_learn(&layout, 0, (uint32_t[]){ (uint32_t)image[XSTATE_BV], 0, 0, 0 });
	image[XCOMP_BV] = compacted ? image[XSTATE_BV] | UINT64_C(1) << 63 : 0;
}

static bool read_from(size_t size, const char *group, uint32_t index)
{
	const struct register_family *family = x86_profile_arch.registers;

	while (strcmp(family->group, group) != 0)
		family++;
	return xsave_read_register(&layout, image, size,
				   &(struct cpu_register){ family, index, "" }, words);
}

static void expect(const char *group, uint32_t index, uint32_t word, uint64_t value)
{
	ck_assert(read_from(sizeof(image), group, index));
	ck_assert_uint_eq(words[word], value);
}

START_TEST(every_register_comes_back)
{
	make_image(_i);
	for (uint32_t i = 0; i < 16; i++) {
		expect("opmask", i % 8, 0, pattern(5, i % 8));
		expect("apx", i, 0, pattern(19, i));
		expect("xmm", i, 1, pattern(1, 2 * i + 1));
		expect("ymmh", i, 0, pattern(2, 2 * i));
		expect("ymm", i, 0, pattern(1, 2 * i));
		expect("ymm", i, 3, pattern(2, 2 * i + 1));
		expect("zmm", i, 2, pattern(2, 2 * i));
		expect("zmm", i, 7, pattern(6, 4 * i + 3));
		expect("zmm", 16 + i, 7, pattern(7, 8 * i + 7));
	}
}
END_TEST

START_TEST(an_absent_component_is_zero)
{
	make_image(_i);
	image[XSTATE_BV] &= ~(1U << 5 | 1U << 2);
	expect("opmask", 3, 0, 0);
	expect("ymm", 3, 0, pattern(1, 6));
	expect("ymm", 3, 2, 0);
	expect("apx", 15, 0, pattern(19, 15));
}
END_TEST

START_TEST(what_is_lacking_is_refused)
{
	make_image(_i);
	ck_assert(!read_from(_i ? 2680 : 1080, "apx", 15));
	ck_assert(!read_from(575, "xmm", 0));
	xsave_learn(&layout, 0, (uint32_t[]){ 7, 0, 0, 0 });
	ck_assert(read_from(sizeof(image), "ymm", 0));
	ck_assert(!read_from(sizeof(image), "zmm", 0));
	ck_assert(!read_from(sizeof(image), "opmask", 0));
	ck_assert(!read_from(sizeof(image), "apx", 0));
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_loop_test(tests, every_register_comes_back, 0, 2);
	tcase_add_loop_test(tests, an_absent_component_is_zero, 0, 2);
	tcase_add_loop_test(tests, what_is_lacking_is_refused, 0, 2);
}
