/* SPDX-License-Identifier: MIT */
/* It finds debug files itself, since libdwfl's search would ask debuginfod servers. */
#include "tools/pmuvm/measure/elf_functions.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "tools/pmuvm/measure/demangle.h"
#include "vmm/memory.h"

#define DEBUG_FOLDER "/usr/lib/debug"

#define MAX_SEGMENTS	16 /* that hold code */
#define MAX_HEADERS	1024
#define MAX_NOTES_SIZE	(16 * MIB)
#define MAX_BUILD_ID	64
#define MAX_SUMMED_SIZE (4096 * (uint64_t)MIB)

struct symbol {
	struct elf_function range;
	bool has_size, is_local;
};

struct elf_functions {
	GArray *symbols; /* in order, and not overlapping */
	char *names;
	GElf_Phdr segments[MAX_SEGMENTS];
	uint32_t segment_count;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Counts that overflow into the first section header are refused: libelf allocates by them. */
bool elf_is_loadable(const void *start, size_t size)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (size < sizeof(header))
		return false;
	memcpy(&header, start, sizeof(header));

	const bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;

	return memcmp(header.wide.e_ident, ELFMAG, SELFMAG) == 0 &&
	       (header.wide.e_type == ET_EXEC || header.wide.e_type == ET_DYN) &&
	       (is_wide ? header.wide.e_phnum <= MAX_HEADERS &&
				  (header.wide.e_shnum || !header.wide.e_shoff) :
			  header.narrow.e_phnum <= MAX_HEADERS &&
				  (header.narrow.e_shnum || !header.narrow.e_shoff));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim)) == 0;
}

/* The guest may have put a link to a device or a pipe there. */
static Elf *open_elf(const char *path, const struct stat *expected)
{
	uint8_t header[sizeof(Elf64_Ehdr)];
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (expected && !is_same_file(&status, expected)))
		return NULL;

	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	Elf *elf = pread(fd, header, sizeof(header), 0) == sizeof(header) &&
				   elf_is_loadable(header, sizeof(header)) ?
			   elf_begin(fd, ELF_C_READ_MMAP, NULL) :
			   NULL;

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);
	return elf;
}

static Elf_Scn *find_section(Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

/* In hexadecimal, or NULL. */
static char *build_id_of(Elf *elf)
{
	uint64_t notes_size = 0;
	const void *id;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			notes_size += MIN(header.sh_size, MAX_NOTES_SIZE);

	const ssize_t size =
		notes_size && notes_size < MAX_NOTES_SIZE ? dwelf_elf_gnu_build_id(elf, &id) : 0;

	if (size < 2 || size > MAX_BUILD_ID)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)id)[i]);
	return g_string_free(text, FALSE);
}

static bool belongs(Elf *debug, const char *build_id, GElf_Word checksum)
{
	g_autofree char *own_id = build_id_of(debug);
	size_t size;
	const char *bytes = build_id ? NULL : elf_rawfile(debug, &size);

	if (build_id)
		return g_strcmp0(own_id, build_id) == 0;
	return bytes && size <= MAX_SUMMED_SIZE &&
	       crc32_z(0, (const uint8_t *)bytes, size) == checksum;
}

/* In the places where GDB looks. */
static Elf *open_debug_file(Elf *elf, const char *path)
{
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *id = build_id_of(elf);
	GElf_Word checksum = 0;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

	if (id)
		g_ptr_array_add(places, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id,
							id + 2));
	if (link && strnlen(link, NAME_MAX + 1) <= NAME_MAX && !strchr(link, '/')) {
		g_ptr_array_add(places, g_build_filename(folder, link, NULL));
		g_ptr_array_add(places, g_build_filename(folder, ".debug", link, NULL));
		g_ptr_array_add(places, g_build_filename(DEBUG_FOLDER, folder, link, NULL));
	}
	for (guint i = 0; i < places->len; i++) {
		g_autoptr(Elf) debug = open_elf(places->pdata[i], NULL);

		if (debug && find_section(debug, SHT_SYMTAB) && belongs(debug, id, checksum))
			return g_steal_pointer(&debug);
	}
	return NULL;
}

static void read_segments(struct elf_functions *functions, Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; i < MAX_HEADERS && functions->segment_count < MAX_SEGMENTS &&
			gelf_getphdr(elf, i, &segment);
	     i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    segment.p_filesz <= UINT64_MAX - segment.p_offset)
			functions->segments[functions->segment_count++] = segment;
}

static void add_symbol(struct elf_functions *functions, uint64_t address, uint64_t size,
		       struct symbol symbol)
{
	for (uint32_t i = 0; size && i < functions->segment_count; i++) {
		const GElf_Phdr *segment = &functions->segments[i];
		const uint64_t place = address - segment->p_vaddr;

		if (place >= segment->p_filesz)
			continue;
		symbol.range.start = segment->p_offset + place;
		symbol.range.end = symbol.range.start + MIN(size, segment->p_filesz - place);
		g_array_append_val(functions->symbols, symbol);
		return;
	}
}

static void add_linkage_tables(struct elf_functions *functions, Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    strncmp(elf_strptr(elf, names, header.sh_name) ?: "", ".plt", 4) == 0)
			add_symbol(functions, header.sh_addr, header.sh_size,
				   (struct symbol){ .range.symbol = "[plt]", .has_size = true });
}

/* A label with no size lasts until the next, which only a full table is sure to have. */
static void add_table(struct elf_functions *functions, Elf *elf, Elf_Scn *table, size_t *room)
{
	GElf_Shdr header;
	GElf_Shdr home;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &header) ||
	    !gelf_getshdr(elf_getscn(elf, header.sh_link), &home) || header.sh_size > *room / 2 ||
	    home.sh_size > *room - 2 * header.sh_size)
		return;

	Elf_Data *symbols = elf_getdata(table, NULL);
	const Elf_Data *names = elf_rawdata(elf_getscn(elf, header.sh_link), NULL);

	if (!symbols || !names || !names->d_buf)
		return;
	*room -= 2 * header.sh_size + home.sh_size;
	functions->names = memcpy(g_malloc0(names->d_size + 1), names->d_buf, names->d_size);
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = functions->names + MIN(symbol.st_name, names->d_size);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !*name ||
		    strncmp(name, ".L", 2) == 0 ||
		    (!symbol.st_size && header.sh_type != SHT_SYMTAB) ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR) ||
		    symbol.st_value - home.sh_addr >= home.sh_size)
			continue;
		add_symbol(functions, symbol.st_value,
			   symbol.st_size ?: home.sh_addr + home.sh_size - symbol.st_value,
			   (struct symbol){ .range.symbol = name,
					    symbol.st_size,
					    GELF_ST_BIND(symbol.st_info) == STB_LOCAL });
	}
}

static int leading_underscores(const char *name)
{
	return name[0] != '_' ? 0 : 1 + (name[1] == '_');
}

/* Of several names for one address, the one that a programmer would use comes first. */
static int compare_symbols(const void *first, const void *second)
{
	const struct symbol *a = first;
	const struct symbol *b = second;
	const char *a_name = a->range.symbol;
	const char *b_name = b->range.symbol;

	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	if (a->has_size != b->has_size)
		return b->has_size - a->has_size;
	if (a->is_local != b->is_local)
		return a->is_local - b->is_local;
	return leading_underscores(a_name) - leading_underscores(b_name) ?:
		       strncmp(a_name, b_name, MAX_FUNCTION_NAME);
}

static void remove_overlaps(GArray *table)
{
	struct symbol *symbols = (struct symbol *)(void *)table->data;
	guint kept = 0;

	g_array_sort(table, compare_symbols);
	for (guint i = 0; i < table->len; i++) {
		struct symbol *last = kept ? &symbols[kept - 1] : NULL;

		if (last && symbols[i].range.start < last->range.end) {
			if (symbols[i].range.start == last->range.start ||
			    (last->has_size && symbols[i].range.end <= last->range.end) ||
			    (last->has_size && !symbols[i].has_size))
				continue;
			last->range.end = symbols[i].range.start;
		}
		symbols[kept++] = symbols[i];
	}
	g_array_set_size(table, kept);
}

/* The file may be NULL, and so may its path. */
static struct elf_functions *collect(Elf *elf, const char *path, size_t *room)
{
	struct elf_functions *functions = g_new0(struct elf_functions, 1);
	Elf_Scn *own = find_section(elf, SHT_SYMTAB);
	g_autoptr(Elf) debug = elf && path && !own ? open_debug_file(elf, path) : NULL;

	functions->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	read_segments(functions, elf);
	add_linkage_tables(functions, elf);
	if (debug)
		add_table(functions, debug, find_section(debug, SHT_SYMTAB), room);
	else
		add_table(functions, elf, own ?: find_section(elf, SHT_DYNSYM), room);
	remove_overlaps(functions->symbols);
	return functions;
}

struct elf_functions *elf_functions_read(const char *path, const struct stat *status, size_t *room)
{
	elf_version(EV_CURRENT);

	g_autoptr(Elf) elf = open_elf(path, status);

	return collect(elf, path, room);
}

struct elf_functions *elf_functions_parse(const void *image, size_t size, size_t *room)
{
	elf_version(EV_CURRENT);

	g_autofree char *copy = g_memdup2(image, size);
	g_autoptr(Elf) elf = elf_is_loadable(copy, size) ? elf_memory(copy, size) : NULL;

	return collect(elf, NULL, room);
}

void elf_functions_free(struct elf_functions *functions)
{
	g_array_unref(functions->symbols);
	g_free(functions->names);
	g_free(functions);
}

static struct elf_function surroundings(const struct elf_functions *functions, uint64_t offset)
{
	const uint64_t page = align_down(offset, GUEST_PAGE_SIZE);

	for (uint32_t i = 0; i < functions->segment_count; i++) {
		const GElf_Phdr *segment = &functions->segments[i];

		if (offset - segment->p_offset < segment->p_filesz)
			return (struct elf_function){ .start = segment->p_offset,
						      .end = segment->p_offset +
							     segment->p_filesz };
	}
	return (struct elf_function){ .start = page, .end = page + GUEST_PAGE_SIZE };
}

struct elf_function elf_functions_find(const struct elf_functions *functions, uint64_t offset)
{
	const struct symbol *symbols = (const struct symbol *)(void *)functions->symbols->data;
	struct elf_function gap = surroundings(functions, offset);
	guint next = 0;

	for (guint high = functions->symbols->len; next < high;) {
		const guint middle = next + (high - next) / 2;

		if (symbols[middle].range.end <= offset)
			next = middle + 1;
		else
			high = middle;
	}
	if (next < functions->symbols->len) {
		if (symbols[next].range.start <= offset)
			return symbols[next].range;
		gap.end = MIN(gap.end, symbols[next].range.start);
	}
	if (next)
		gap.start = MAX(gap.start, symbols[next - 1].range.end);
	return gap;
}
